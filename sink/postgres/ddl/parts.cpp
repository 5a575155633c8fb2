// An index of a partitioned table is made ON ONLY that table and linked to each partition's, which gives all of them
// the source's names. A loading partition stays a table of its own until it has its rows and indexes.

#include <algorithm>

#include "sink/postgres/ddl/migration.h"
#include "support/log.h"
#include "support/text.h"

namespace fanlog::ddl {

void Migration::build_part(const Object& part) {
  if (part.kind == Kind::Privileges) {
    grant(part);
    return ledger_.put({part});
  }
  const Built* known = ledger_.find(part.key);
  const Oid oid = known != nullptr ? target_.locate(part) : find_equivalent(part);
  if (oid != 0) {
    alter_part(known != nullptr ? known->object : Object{}, part, oid);
  } else if (!create_part(part)) {
    return ledger_.erase(part.key);
  }
  ledger_.put({part});
  regranted_.insert(part.key);
}

// What came with a parent's, stayed after a detach, or was in a table before the sink.
Oid Migration::find_equivalent(const Object& part) {
  const bool is_index = part.kind == Kind::Index;
  const bool is_constraint = part.kind == Kind::Key || part.kind == Kind::Check || part.kind == Kind::ForeignKey;
  if (!is_index && !is_constraint) return target_.locate(part);
  if (is_constraint) free_constraint_name(part.host, part.name);
  const pg::Result found = is_index ? target_.query(R"(
      select indexrelid, relname, substr(d, strpos(d, indrelid::regclass::text || ' USING ') + length(indrelid::regclass::text) + 1),
             relispartition
      from pg_index join pg_class c on c.oid = indexrelid, pg_get_indexdef(indexrelid) d
      where indrelid = to_regclass($1) and indisunique = $3 and (indisvalid or relkind = 'I')
        and not exists (select from pg_constraint where conrelid = indrelid and conindid = indexrelid and contype <> 'f')
      order by relname <> $2)",
                                                    {part.host, part.name, part.has("unique") ? "t" : "f"})
                                    : target_.query(R"(
      select oid, conname, regexp_replace(pg_get_constraintdef(oid), ' NOT VALID$', ''), coninhcount > 0
      from pg_constraint k
      where conrelid = to_regclass($1) and not exists (select from pg_constraint where oid = k.conparentid and conrelid = k.conrelid)
      order by conname <> $2)",
                                                    {part.host, part.name});
  for (int row = 0; row < found.rows(); ++row) {
    const std::string name = found.string(row, 1);
    const bool inherited = found.boolean(row, 3);
    if (name == part.name && (inherited || same_spelling(found.string(row, 2), part.text)))
      return found.integer(row, 0);
    const bool may_be_taken = !ledger_.find(part.host_key)->created || inherited || part.kind == Kind::ForeignKey;
    if (!may_be_taken || !same_spelling(found.string(row, 2), part.text) || is_spoken_for(part.host_key, name))
      continue;
    if (part.kind == Kind::Check && inherited) continue;
    move(part.kind, found.integer(row, 0), "", part.name);
    return found.integer(row, 0);
  }
  return 0;
}

bool Migration::is_spoken_for(const std::string& table, const std::string& name) const {
  const std::string prefix = table + '/';
  for (auto at = wanted_.lower_bound(prefix); at != wanted_.end() && at->first.starts_with(prefix); ++at) {
    if (at->second->name == name) return true;
  }
  return false;
}

bool Migration::create_part(const Object& part) {
  const std::string name = quote_name(part.name);
  const std::string column = quote_name(part.column);
  switch (part.kind) {
    case Kind::DomainCheck: {
      // Rows that are out of date may break it. It holds for new values all the same.
      const std::string add = fmt::format("ALTER DOMAIN {} ADD CONSTRAINT {} {}", part.host, name, part.text);
      if (target_.refusal_of("{}", add)) target_.run("{} NOT VALID", add);
      break;
    }
    case Kind::Ownership: {
      const std::string owner =
          target_.query("select relowner::regrole from pg_class where oid = to_regclass($1)", {part.host}).string();
      target_.run(
          "ALTER SEQUENCE {0} OWNED BY NONE; ALTER SEQUENCE {0} OWNER TO {1}; ALTER SEQUENCE {0} OWNED BY {2}.{3}",
          part.path(), owner, part.host, column);
      break;
    }
    case Kind::Identity:
      // A bare table may have gained the column with its rows yet to come.
      if (!column_named(target_.columns(part.host), part.column)->not_null && stale_.contains(part.host_key))
        return false;
      target_.run(
          "ALTER TABLE ONLY {0} ALTER {1} DROP DEFAULT; ALTER TABLE {0} ALTER {1} ADD GENERATED {2} AS IDENTITY "
          "(SEQUENCE "
          "NAME {3} {4})",
          part.host, column, part.trait("when"), part.path(), part.text);
      break;
    case Kind::Default:
      target_.run("ALTER TABLE ONLY {} ALTER {} SET DEFAULT {}", part.host, column, part.text);
      break;
    case Kind::Index:
      return add_index(part, fmt::format("CREATE {}INDEX {} ON ONLY {} {}", part.has("unique") ? "UNIQUE " : "", name,
                                         part.host, part.text));
    case Kind::Key:
      return add_index(part, fmt::format("ALTER TABLE ONLY {} ADD CONSTRAINT {} {}", part.host, name, part.text));
    case Kind::Attachment:
      return attach(part);
    case Kind::IndexLink:
      return !target_.refusal_of("ALTER INDEX {} ATTACH PARTITION {}", part.trait("parent"), part.path());
    case Kind::Trigger:
      target_.run("{}", part.text);
      if (part.has("disabled")) target_.run("ALTER TABLE {} DISABLE TRIGGER {}", part.host, name);
      break;
    case Kind::Policy:
      for (const std::string& role : part.arguments) target_.ensure_role(role);
      target_.run("CREATE POLICY {} ON {} {}", name, part.host, part.text);
      break;
    default:
      add_constraint(part);
  }
  return true;
}

// False if adopted rows break it. It then comes after the table's load.
bool Migration::add_index(const Object& index, const std::string& sql) {
  if (!goal_.adopts()) {
    target_.run("{}", sql);
    return true;
  }
  const auto refusal = target_.refusal_of("{}", sql);
  if (!refusal) return true;
  if (!refusal->sqlstate().starts_with("23")) throw pg::SqlError(*refusal);
  log::warning("adopted rows break {}, so its table is loaded instead", index.title());
  mark_stale(index.host_key);
  return false;
}

void Migration::add_constraint(const Object& constraint) {
  const std::string name = quote_name(constraint.name);
  const std::string add = fmt::format("ALTER TABLE {} ADD CONSTRAINT {} {}", constraint.host, name, constraint.text);
  if (!constraint.has("valid")) return target_.run("{} NOT VALID", add);
  // Adopted rows may break it until an audit has repaired them.
  const bool adopts = goal_.adopts();
  if (!adopts && constraint.kind == Kind::ForeignKey) return target_.run("{}", add);
  if (!target_.refusal_of("{}", add)) return;
  target_.run("{} NOT VALID", add);
  if (!adopts) return validate(constraint, target_.locate(constraint));
  log::warning("adopted rows break {}; after their repair, run on the target: ALTER TABLE {} VALIDATE CONSTRAINT {}",
               constraint.title(), constraint.host, name);
}

// The source's own rows may have come to break a check that reads the time or calls a user's function.
void Migration::validate(const Object& constraint, Oid oid) {
  const auto refusal =
      target_.refusal_of("ALTER TABLE {} VALIDATE CONSTRAINT {}", constraint.host, quote_name(constraint.name));
  if (!refusal) return;
  const bool has_aged = refusal->sqlstate() == "23514" && target_.holds(R"(
      conbin::text ~ 'SQLVALUEFUNCTION' or exists (
        select from regexp_matches(conbin::text, 'funcid (\d+)', 'g') called join pg_proc p on p.oid = called[1]::oid
        where provolatile <> 'i' or p.oid >= 16384)
      from pg_constraint where oid = $1)",
                                                                        {std::to_string(oid)});
  if (!has_aged) throw pg::SqlError(*refusal);
  log::warning("{} is NOT VALID on the target, as old rows no longer pass it", constraint.title());
}

bool Migration::attach(const Object& attachment) {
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
  if (attachment.text.empty()) {
    // Before 18 an inheritor may drop its parent's NOT NULL, but cannot begin to inherit without it. It holds its rows
    // just as well on its own.
    const auto refusal = target_.refusal_of("{}ALTER TABLE {} INHERIT {}{}", relax, attachment.host, parent, tighten);
    if (refusal)
      log::warning("{} does not inherit from {} on the target: {}", attachment.host, parent, refusal->what());
    return !refusal;
  }
  const auto refusal =
      target_.refusal_of("ALTER TABLE {} ATTACH PARTITION {} {}", parent, attachment.host, attachment.text);
  // The old rows of a default partition, or of a table that the parent refers to, may be in the way for now.
  const bool waits = refusal && refusal->sqlstate().starts_with("23") && !stale_.empty();
  if (refusal && !waits) throw pg::SqlError(*refusal);
  if (waits) outcome_.unattached.insert(attachment.host_key);
  return !refusal;
}

// `former` is empty for a part that was found.
void Migration::alter_part(const Object& former, const Object& part, Oid oid) {
  const std::string name = quote_name(part.name);
  if (part.kind == Kind::Default && (former.text != part.text || altered_.contains(part.host_key))) {
    // Its text follows a rename or a type's new attribute on the target too.
    const bool is_right = target_.holds(R"(
        pg_get_expr(adbin, adrelid) = $3 from pg_attrdef join pg_attribute on (attrelid, attnum) = (adrelid, adnum)
        where adrelid = $1 and attname = $2)",
                                        {std::to_string(oid), part.column, part.text});
    if (!is_right) create_part(part);
  }
  if (part.kind == Kind::Identity && former != part) {
    move(part.kind, oid, "", part.name);
    target_.run("ALTER TABLE {} ALTER {} SET GENERATED {}", part.host, quote_name(part.column), part.trait("when"));
    alter_sequence(part);
  }
  if (part.kind == Kind::ForeignKey && former.has("timing") && former.trait("timing") != part.trait("timing")) {
    target_.run("ALTER TABLE {} ALTER CONSTRAINT {} {}", part.host, name, part.trait("timing"));
  }
  if (part.has("valid") && !target_.holds("convalidated from pg_constraint where oid = $1", {std::to_string(oid)})) {
    validate(part, oid);
  }
}

// Only the grants of roles that the source names or named are touched.
void Migration::grant(const Object& privileges) {
  std::set<std::string> roles(privileges.arguments.begin(), privileges.arguments.end());
  for (const std::string& role : roles) target_.ensure_role(role);
  if (const Built* known = ledger_.find(privileges.key)) {
    for (const std::string& role : known->object.arguments) {
      if (target_.holds("exists (select from pg_roles where rolname = $1)", {role})) roles.insert(role);
    }
  }
  if (privileges.has("owner")) {
    target_.ensure_role(privileges.trait("owner"));
    target_.run("ALTER {} OWNER TO {}", privileges.trait("alter"), quote_name(privileges.trait("owner")));
    roles.erase(privileges.trait("owner"));
  }
  std::string everyone = "PUBLIC";
  for (const std::string& role : roles) everyone += ", " + quote_name(role);
  target_.run("REVOKE ALL ON {} FROM {} CASCADE; {}", privileges.trait("on"), everyone, privileges.text);
}

}  // namespace fanlog::ddl
