#include "sink/postgres/ddl/steps/attacher.h"

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

// Whether a table's partition key hashes the target's own ids of an enum's labels. See `plan_enum_hashing`.
bool hashes_enum_ids(Database& target, const std::string& table) {
  return target.holds(R"(
      exists (select from pg_partitioned_table, unnest(partclass::oid[], partattrs::int2[]) key(class, number)
              join pg_opclass c on c.oid = class
              where partrelid = to_regclass($1) and opcnamespace = 'pg_catalog'::regnamespace
                and (opcname = 'enum_ops' or exists (
                  select from pg_attribute join pg_type t on t.oid = atttypid join pg_enum on enumtypid = t.typelem
                  where attrelid = partrelid and attnum = number))))",
                      {table});
}

}  // namespace

bool Attacher::attach(const Object& attachment) {
  const std::string& parent = attachment.trait("parent");
  // A table must have the columns that a user added to its parent.
  const std::vector<ActualColumn> columns = target_.columns(attachment.host);
  std::string relax;
  std::string tighten;
  for (const ActualColumn& column : target_.columns(parent)) {
    const std::string name = quote_name(column.name);
    const ActualColumn* own = column_named(columns, column.name);
    if (own == nullptr) target_.run("ALTER TABLE {} ADD {} {}", attachment.host, name, column.type);
    if (!column.not_null || (own != nullptr && own->not_null)) continue;
    relax += fmt::format("ALTER TABLE ONLY {} ALTER {} DROP NOT NULL;", parent, name);
    tighten += fmt::format(";ALTER TABLE ONLY {} ALTER {} SET NOT NULL", parent, name);
  }
  if (!attachment.text.empty()) return attach_partition(attachment);
  // An inheritor may allow NULL where its parent does not, but cannot begin to inherit so. It holds its rows just as
  // well on its own.
  return warnings_.attempt(attachment,
                           fmt::format("{}ALTER TABLE {} INHERIT {}{}", relax, attachment.host, parent, tighten),
                           "is left out, so it does not inherit from " + parent);
}

bool Attacher::attach_partition(const Object& attachment) {
  const std::string& parent = attachment.trait("parent");
  const std::string fate = fmt::format("is left out, so {} does not show its rows", parent);
  if (attachment.text.starts_with("FOR VALUES WITH") && hashes_enum_ids(target_, parent)) {
    warnings_.warn(attachment, fmt::format("{} {}: an enum has other hashes on the target than on the source",
                                           attachment.title(), fate));
    return false;
  }
  if (warnings_.failed_before(attachment)) return false;
  const auto refusal =
      target_.refusal_of("ALTER TABLE {} ATTACH PARTITION {} {}", parent, attachment.host, attachment.text);
  if (!refusal) return true;
  // The old rows of a default partition, or of a table that the parent refers to, may be in the way for now.
  if (refusal->sqlstate().starts_with("23") && loads_.any()) {
    loads_.retry_after_load(attachment.host_key);
    return false;
  }
  // A partition must have its parent's indexes and constraints. So the refusal is only a warning if one of the table's
  // parts was left out with a warning, and is an error otherwise.
  if (!warnings_.has_warned_of_part(attachment.host_key)) throw pg::SqlError(*refusal);
  warnings_.warn_of_refusal(attachment, fate, *refusal);
  return false;
}

}  // namespace fanlog::ddl
