#include <algorithm>

#include "sink/postgres/ddl/migration.h"
#include "support/text.h"

namespace fanlog::ddl {
namespace {

std::string storage_word(const std::string& code) {
  if (code == "p") return "PLAIN";
  if (code == "e") return "EXTERNAL";
  return code == "m" ? "MAIN" : "EXTENDED";
}

std::string compression_word(const std::string& code) {
  if (code.empty()) return "DEFAULT";
  return code == "l" ? "lz4" : "pglz";
}

}  // namespace

void Migration::build_table(const Object& table) {
  const Built* known = ledger_.find(table.key);
  const auto changed = former_.find(table.key);
  if (known != nullptr && changed == former_.end() && !known->released && !goal_.stale.contains(table.key) &&
      known->unfinished == stale_.contains(table.key)) {
    return;
  }
  Built built = known != nullptr ? *known : (target_.locate(table) == 0 ? create_table(table) : take_over(table));
  const Object former = known != nullptr && changed != former_.end() ? changed->second : built.object;
  built.object = table;
  built.released = false;
  // Its parts are found by way of this entry.
  ledger_.put(built);
  if (known != nullptr || !built.created) alter_columns(former, table);
  set_options(known == nullptr ? Object{} : former, table);
  built.unfinished = stale_.contains(table.key);
  built.bare = built.bare && built.unfinished;
  ledger_.put(std::move(built));
  regranted_.insert(table.key);
}

Built Migration::create_table(const Object& table) {
  const bool bare = stale_.contains(table.key);
  std::vector<std::string> columns;
  for (const Field& field : table.fields) {
    columns.push_back(column_text(field) + (field.not_null && (field.essential || !bare) ? " NOT NULL" : ""));
  }
  target_.ensure_schema(table.schema);
  const std::string& key =
      table.has("plain_key") && !missing_need(table).empty() ? table.trait("plain_key") : table.text;
  target_.run("CREATE TABLE {} ({}){}", table.path(), join(columns, ", "), key.empty() ? "" : " PARTITION BY " + key);
  return {.object = table, .created = true, .bare = bare};
}

// The entry that this returns has the columns whose types are right already.
Built Migration::take_over(const Object& table) {
  const std::string name = table.schema + '.' + table.name;
  if (const auto claim = ledger_.other_claim(table)) {
    throw Error(
        "the sink {0} already writes the table {1} on this target. If this database is only a copy of that sink's, run "
        "`DROP SCHEMA fanlog CASCADE` in the copy, then `fanlog adopt {2}`. Else give one of the two another name with "
        "`rename` or `rename_schemas`, or run `fanlog teardown {0}`",
        claim->sink, name, sink_);
  }
  if (!target_.holds("relkind::text = $2 from pg_class where oid = to_regclass($1)",
                     {table.path(), table.text.empty() ? "r" : "p"})) {
    throw Error("{} exists on the target, but is not a {} table as on the source. Drop or rename it there", name,
                table.text.empty() ? "plain" : "partitioned");
  }
  const bool holds_rows = target_.holds(fmt::format("exists (select from only {})", table.path()));
  if (holds_rows) {
    if (!goal_.may_overwrite) {
      throw Error(
          "the table {0} already holds rows on the target. `fanlog adopt {1}` keeps and repairs them, and "
          "`fanlog reload {1}` replaces them",
          name, sink_);
    }
    // With nothing loading, the rows are adopted as they are.
    if (!goal_.loading.empty()) mark_stale(table.key);
  }
  Built built{.object = table, .created = false};
  const std::vector<ActualColumn> columns = target_.columns(table.path());
  for (Field& field : built.object.fields) {
    const ActualColumn* column = column_named(columns, field.name);
    if (column != nullptr && same_spelling(column->type, field.type) && column->generated != field.generation.empty()) {
      continue;
    }
    if (!goal_.may_overwrite) {
      throw Error(
          "the table {} exists on the target without the column {} {}. Drop the table there, or run "
          "`fanlog reload {}` to have it altered",
          name, field.name, field.type, sink_);
    }
    field.type_id.clear();
    if (holds_rows) mark_stale(table.key);
  }
  for (const ActualColumn& column : columns) {
    const bool is_extra = std::none_of(table.fields.begin(), table.fields.end(),
                                       [&](const Field& field) { return field.name == column.name; });
    if (goal_.may_overwrite && is_extra && column.not_null && !column.has_default && !column.identity) {
      target_.run("ALTER TABLE {} ALTER {} DROP NOT NULL", table.path(), quote_name(column.name));
    }
  }
  return built;
}

// These only tune, so a target that does not know one does without.
void Migration::set_options(const Object& former, const Object& table) {
  const auto tune = [&](const std::string& clause) {
    target_.refusal_of("ALTER TABLE ONLY {} {}", table.path(), clause);
  };
  for (const auto& [trait, value] : former.traits) {
    if (trait.starts_with(kOption) && !table.has(trait))
      tune("RESET (" + quote_name(trait.substr(kOption.size())) + ')');
  }
  for (const auto& [trait, value] : table.traits) {
    if (!trait.starts_with(kOption) || former.trait(trait) == value) continue;
    tune(fmt::format("SET ({} = {})", quote_name(trait.substr(kOption.size())), quote_text(value)));
  }
  for (const Field& field : table.fields) {
    const Field* known = former.field(field.id);
    const Field was = known != nullptr && known->type_id == field.type_id ? *known : Field{};
    const std::string alter = "ALTER " + quote_name(field.name);
    if (was.storage != field.storage) tune(alter + " SET STORAGE " + storage_word(field.storage));
    if (was.compression != field.compression) tune(alter + " SET COMPRESSION " + compression_word(field.compression));
  }
}

// The wanted tables that a statement on `table` reaches.
std::vector<const Object*> Migration::attached_below(const std::string& table) const {
  std::vector<const Object*> below;
  std::set<std::string> reached = {table};
  // The deepest attachments are listed first.
  for (auto at = goal_.wanted.rbegin(); at != goal_.wanted.rend(); ++at) {
    const Object& part = *at;
    if (part.kind != Kind::Attachment || !reached.contains(part.trait("parent_key"))) continue;
    if (ledger_.find(part.key) != nullptr && reached.insert(part.host_key).second)
      below.push_back(wanted(part.host_key));
  }
  return below;
}

}  // namespace fanlog::ddl
