#include "sink/postgres/ddl/steps/column_changer.h"

#include <algorithm>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

std::string literal(const std::optional<std::string>& value, const Field& field) {
  return fmt::format("{}::{}", value ? quote_text(*value) : "NULL", field.type);
}

bool generation_differs(const Field* was, const Field& field, const ActualColumn& actual) {
  if (actual.generated == field.generation.empty()) return true;
  // The expression has changed only if both differ: a rename changes just its text, and a change of type just its id.
  return was != nullptr && was->generation_id != field.generation_id && was->generation != field.generation;
}

}  // namespace

std::string column_text(const Database& target, const Field& field) {
  std::string text = quote_name(field.name) + ' ' + full_type(field);
  if (field.generation.empty()) return text;
  return fmt::format("{} GENERATED ALWAYS AS ({}) {}", text, field.generation,
                     field.is_virtual && target.version() >= 18 ? "VIRTUAL" : "STORED");
}

void ColumnChanger::alter(const Object& former, const Object& table) {
  const std::vector<ActualColumn> columns = target_.columns(table.path());
  for (const Field& field : table.fields) {
    const Field* was = former.field(field.id);
    const ActualColumn* actual = column_named(columns, field.name);
    const bool type_differs = was != nullptr && was->type_id != field.type_id;
    const bool needs_work =
        actual == nullptr || was == nullptr || type_differs || generation_differs(was, field, *actual);
    if (!needs_work) continue;
    effects_.altered_tables.insert(table.key);
    if (actual == nullptr) {
      // If the sink had built the column, a user has dropped it, and only a load can bring its values back.
      if (was != nullptr && field.generation.empty() && !type_differs && table.text.empty())
        loads_.mark_stale(table.key);
      add_column(table, field);
    } else if (was == nullptr) {
      take_over_column(table, field, *actual);
    } else {
      if (generation_differs(was, field, *actual) && change_generation(table, field, *actual)) continue;
      if (type_differs && !actual->inherited) change_type(table, field);
    }
  }
  set_nullability(table);
}

void ColumnChanger::add_column(const Object& table, const Field& field) {
  const std::string add = fmt::format("ALTER TABLE {} ADD {}", table.path(), column_text(target_, field));
  if (!field.generation.empty()) return run_or_empty(table, add);
  // The load halts at a row that really has the value, if there is one.
  if (table.has(std::string(kUnfitMissing) + std::to_string(field.id))) loads_.mark_stale(table.key);
  // A partitioned table has no value for rows that are older than the column, so it is taken from a partition.
  std::optional<std::string> missing = field.missing;
  for (const Object* below : diff_.attached_below(table.key)) {
    for (const Field& other : below->fields) {
      if (!missing && !table.text.empty() && other.name == field.name) missing = other.missing;
    }
  }
  // Even NULL is spelled out, as the column's domain may have a default. If the domain refuses it, the source has
  // rewritten the table.
  const std::string filled = fmt::format("{} DEFAULT {}; ALTER TABLE {} ALTER {} DROP DEFAULT", add,
                                         literal(missing, field), table.path(), quote_name(field.name));
  if (target_.refusal_of("{}", filled)) run_or_empty(table, missing ? filled : add);
}

// The column came with the parent's, or a user had added it.
void ColumnChanger::take_over_column(const Object& table, const Field& field, const ActualColumn& actual) {
  const std::string name = quote_name(field.name);
  if (!actual.inherited &&
      (!same_spelling(actual.type, field.type) || actual.generated == field.generation.empty() ||
       (!actual.generated &&
        target_.holds(fmt::format("exists (select from {} where num_nonnulls({}) > 0)", table.path(), name))))) {
    throw Error(Remedy("Rename or drop it there"),
                "the source adds the column {} to {}.{}, and the target has a column of its own by that name",
                field.name, table.schema, table.name);
  }
  if (actual.generated || !table.text.empty() || loads_.is_stale(table.key) || actual.missing == field.missing) return;
  target_.run("UPDATE ONLY {} SET {} = {}", table.path(), name, literal(field.missing, field));
}

// If the source did not rewrite the table, a cast gives the same values as the source has. If it did, the table is
// being loaded again, so the values do not matter.
void ColumnChanger::change_type(const Object& table, const Field& field) {
  const std::string name = quote_name(field.name);
  const bool generated = !field.generation.empty();
  std::vector<const Object*> tree = diff_.attached_below(table.key);
  tree.insert(tree.begin(), &table);
  for (const Object* member : tree) {
    if (target_.locate({.kind = Kind::Default, .host = member->path(), .column = field.name}) == 0) continue;
    target_.run("ALTER TABLE ONLY {} ALTER {} DROP DEFAULT", member->path(), name);
  }
  // An xml value is written without its declaration, which a cast to text brings to light.
  if (target_.holds("typoutput = 'xml_out'::regproc from pg_attribute join pg_type t on t.oid = atttypid "
                    "where attrelid = to_regclass($1) and attname = $2",
                    {table.path(), field.name})) {
    loads_.mark_tree_stale(table);
  }
  const std::string alter = fmt::format("ALTER TABLE {} ALTER {} TYPE {}", table.path(), name, full_type(field));
  const auto casts = [&] {
    if (generated) return !target_.refusal_of("{}", alter);
    return !target_.refusal_of("{} USING {}::{}", alter, name, field.type) ||
           (loads_.is_stale(table.key) && !target_.refusal_of("{} USING {}::text::{}", alter, name, field.type));
  };
  if (casts()) return;
  const auto clear = [&](bool indexes_too) {
    for (const Object* member : tree) {
      for (const Field& other : member->fields) {
        if (other.name == field.name)
          remover_.clear_dependents(fmt::format("{}.{}", member->key, other.id), indexes_too);
      }
    }
  };
  clear(false);
  if (casts()) return;
  loads_.mark_tree_stale(table);
  clear(true);
  if (casts()) return;
  if (generated) return run_or_empty(table, alter);
  if (!target_.refusal_of("ALTER TABLE {} ALTER {} DROP NOT NULL; {} USING NULL", table.path(), name, alter)) return;
  run_or_empty(table, alter + " USING NULL");
}

// Returns true if the column was made anew.
bool ColumnChanger::change_generation(const Object& table, const Field& field, const ActualColumn& actual) {
  const std::string alter = "ALTER TABLE " + table.path();
  const std::string name = quote_name(field.name);
  if (field.generation.empty()) {
    // The ALTER TABLE on the parent may have dropped this table's expression already.
    if (actual.generated) target_.run("{} ALTER {} DROP EXPRESSION", alter, name);
    return false;
  }
  if (actual.inherited) return false;
  if (actual.generated && target_.version() >= 17 &&
      !target_.refusal_of("{} ALTER {} SET EXPRESSION AS ({})", alter, name, field.generation)) {
    return false;
  }
  remover_.run_clearing(fmt::format("{} DROP COLUMN {}", alter, name), table.key);
  add_column(table, field);
  return true;
}

// If stale rows are in the way of `sql`, they are deleted, as a load will replace them anyway.
void ColumnChanger::run_or_empty(const Object& table, const std::string& sql) {
  if (!loads_.is_stale(table.key)) return target_.run("{}", sql);
  if (!target_.refusal_of("{}", sql)) return;
  loads_.mark_tree_stale(table);
  target_.run("DELETE FROM {}; {}", table.path(), sql);
}

bool ColumnChanger::has_laxer_inheritor(const Object& table, const Field& field) const {
  const std::vector<const Object*> below = diff_.attached_below(table.key);
  return std::any_of(below.begin(), below.end(), [&](const Object* inheritor) {
    return std::any_of(inheritor->fields.begin(), inheritor->fields.end(),
                       [&](const Field& other) { return other.name == field.name && !other.not_null; });
  });
}

void ColumnChanger::set_nullability(const Object& table) {
  const std::vector<ActualColumn> columns = target_.columns(table.path());
  std::vector<std::string> sets;
  std::vector<std::string> drops;
  for (const Field& field : table.fields) {
    const ActualColumn* actual = column_named(columns, field.name);
    if (actual->not_null == field.not_null) continue;
    if (!field.not_null) drops.push_back(fmt::format("ALTER {} DROP NOT NULL", quote_name(field.name)));
    if (!field.not_null || loads_.is_stale(table.key)) continue;
    const std::string set = fmt::format("ALTER {} SET NOT NULL", quote_name(field.name));
    if (target_.version() >= 18 && table.text.empty() && has_laxer_inheritor(table, field)) {
      target_.run("ALTER TABLE ONLY {} {}", table.path(), set);
    } else {
      sets.push_back(set);
    }
  }
  // ONLY keeps the change from inheritors, which may differ from their parent. From PostgreSQL 18 on it is not used for
  // SET NOT NULL, where it would mark the constraint NO INHERIT permanently.
  const std::string_view only = table.text.empty() ? "ONLY " : "";
  if (!drops.empty()) target_.run("ALTER TABLE {}{} {}", only, table.path(), join(drops, ", "));
  if (!sets.empty())
    target_.run("ALTER TABLE {}{} {}", target_.version() < 18 ? only : "", table.path(), join(sets, ", "));
}

}  // namespace fanlog::ddl
