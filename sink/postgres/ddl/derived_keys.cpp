// PostgreSQL derives foreign keys from one that involves a partitioned table: one on each partition of the referring
// table, and one to each partition of the table referred to. It names them by the order in which things happened,
// which is another on the target.

#include "sink/postgres/ddl/migration.h"
#include "support/text.h"

namespace fanlog::ddl {

void Migration::free_constraint_name(const std::string& table, const std::string& name) {
  const pg::Result holder = target_.query(
      "select oid, contype = 'n' from pg_constraint where conrelid = to_regclass($1) and conname = $2 "
      "and (contype = 'n' or (contype = 'f' and conparentid <> 0))",
      {table, name});
  if (holder.rows() == 0) return;
  const std::string rename = fmt::format("ALTER TABLE {} RENAME CONSTRAINT {} TO", table, quote_name(name));
  if (!holder.boolean(0, 1)) return target_.run("{} fanlog_derived_{}", rename, holder.integer());
  // Since 18 the target names a constraint for each NOT NULL. The first name here is the one that it would have chosen
  // next.
  if (target_.refusal_of("{} {}", rename, quote_name(name + '1'))) {
    target_.refusal_of("{} fanlog_not_null_{}", rename, holder.integer());
  }
}

void Migration::name_derived_keys(const Object& table) {
  std::set<Oid> taken;
  for (const auto& [trait, value] : table.traits) {
    if (!trait.starts_with(kDerivedKey)) continue;
    const std::string name = trait.substr(kDerivedKey.size());
    const size_t space = value.find(' ');
    const Built* referenced = ledger_.find(value.substr(0, space));
    if (referenced == nullptr) continue;
    const pg::Result found = target_.query(R"(
        select oid, conname = $4 from pg_constraint
        where conrelid = to_regclass($1) and confrelid = to_regclass($2) and conparentid <> 0
          and starts_with(pg_get_constraintdef(oid), $3) order by 2 desc, oid)",
                                           {table.path(), referenced->object.path(), value.substr(space + 1), name});
    for (int row = 0; row < found.rows(); ++row) {
      if (!taken.insert(found.integer(row, 0)).second) continue;
      if (found.boolean(row, 1)) break;
      free_constraint_name(table.path(), name);
      // A user's constraint may have the name.
      if (target_.locate({.kind = Kind::ForeignKey, .name = name, .host = table.path()}) != 0) break;
      move(Kind::ForeignKey, found.integer(row, 0), "", name);
      break;
    }
  }
}

}  // namespace fanlog::ddl
