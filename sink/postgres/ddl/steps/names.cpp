// PostgreSQL derives foreign keys from one that involves a partitioned table: one on each partition of the referring
// table, and one to each partition of the table referred to. It names them by the order in which things happened,
// which is another on the target.

#include "sink/postgres/ddl/steps/names.h"

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

bool is_constraint(Kind kind) { return kind == Kind::Check || kind == Kind::Key || kind == Kind::ForeignKey; }

}  // namespace

bool has_own_name(Kind kind) {
  return (is_standalone(kind) && kind != Kind::Cast) || kind == Kind::Table || kind == Kind::Identity ||
         kind == Kind::Check || kind == Kind::Index || kind == Kind::Key || kind == Kind::ForeignKey;
}

void move_object(Database& target, Kind kind, Oid oid, const std::string& schema, const std::string& name) {
  std::optional<ActualName> actual = target.name_of(kind, oid);
  if (!actual) return;
  const std::string_view word = info(kind).word;
  if (is_constraint(kind)) {
    if (actual->name == name || target.is_inherited_check(oid)) return;
    free_constraint_name(target, actual->identity, name);
    return target.run("ALTER TABLE {} RENAME CONSTRAINT {} TO {}", actual->identity, quote_name(actual->name),
                      quote_name(name));
  }
  // Indexes and owned sequences move with their tables.
  const bool movable = kind != Kind::Schema && kind != Kind::Index && kind != Kind::Identity;
  if (movable && !schema.empty() && actual->schema != schema) {
    target.ensure_schema(schema);
    target.run("ALTER {} {} SET SCHEMA {}", word, actual->identity, quote_name(schema));
    actual = target.name_of(kind, oid);
  }
  if (actual->name != name) target.run("ALTER {} {} RENAME TO {}", word, actual->identity, quote_name(name));
  if (kind == Kind::Schema) target.forget_schemas();
}

void free_constraint_name(Database& target, const std::string& table, const std::string& name) {
  const pg::Result holder = target.query(
      "select oid, contype = 'n' from pg_constraint where conrelid = to_regclass($1) and conname = $2 "
      "and (contype = 'n' or (contype = 'f' and conparentid <> 0))",
      {table, name});
  if (holder.rows() == 0) return;
  const std::string rename = fmt::format("ALTER TABLE {} RENAME CONSTRAINT {} TO", table, quote_name(name));
  if (!holder.boolean(0, 1)) return target.run("{} fanlog_derived_{}", rename, holder.integer());
  // From PostgreSQL 18 on, each NOT NULL is a named constraint. It is renamed as PostgreSQL would have named it had the
  // name been taken, by appending 1, or else to a name of the sink's own.
  if (target.refusal_of("{} {}", rename, quote_name(name + '1'))) {
    target.refusal_of("{} fanlog_not_null_{}", rename, holder.integer());
  }
}

void name_derived_keys(Database& target, const Ledger& ledger, const Object& table) {
  std::set<Oid> taken;
  for (const auto& [trait, value] : table.traits) {
    if (!trait.starts_with(kDerivedKey)) continue;
    const std::string name = trait.substr(kDerivedKey.size());
    const size_t space = value.find(' ');
    const Built* referenced = ledger.find(value.substr(0, space));
    if (referenced == nullptr) continue;
    const pg::Result found = target.query(R"(
        select oid, conname = $4 from pg_constraint
        where conrelid = to_regclass($1) and confrelid = to_regclass($2) and conparentid <> 0
          and starts_with(pg_get_constraintdef(oid), $3) order by 2 desc, oid)",
                                          {table.path(), referenced->object.path(), value.substr(space + 1), name});
    for (int row = 0; row < found.rows(); ++row) {
      if (!taken.insert(found.integer(row, 0)).second) continue;
      if (found.boolean(row, 1)) break;
      free_constraint_name(target, table.path(), name);
      // A user's constraint may have the name.
      if (target.locate({.kind = Kind::ForeignKey, .name = name, .host = table.path()}) != 0) break;
      move_object(target, Kind::ForeignKey, found.integer(row, 0), "", name);
      break;
    }
  }
}

}  // namespace fanlog::ddl
