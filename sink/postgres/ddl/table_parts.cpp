// An index of a partitioned table is made ON ONLY that table and linked to each partition's, which gives all of them
// the source's names. A loading partition stays a table of its own until it has its rows and indexes.

#include <algorithm>

#include "sink/postgres/ddl/migration.h"
#include "support/log.h"
#include "support/text.h"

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

void Migration::build_part(const Object& part) {
  if (part.kind == Kind::Privileges) {
    grant(part);
    return ledger_.put({part});
  }
  if (part.kind == Kind::ExtensionRoutines) return alter_routines(part);
  const Built* known = ledger_.find(part.key);
  const Oid oid = known != nullptr ? target_.locate(part) : find_equivalent(part);
  if (oid != 0) {
    alter_part(known != nullptr ? known->object : Object{}, part, oid);
  } else if (!create_part(part)) {
    return ledger_.erase(part.key);
  }
  Built built{part};
  if (warned_.contains(part.key)) built.object.traits.erase("valid");
  ledger_.put(std::move(built));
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
      return !target_.refusal_of("{}", add) || attempt(part, add + " NOT VALID");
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
      return attempt(part, fmt::format("ALTER TABLE ONLY {} ALTER {} SET DEFAULT {}", part.host, column, part.text));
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
    case Kind::Rule:
      if (!attempt(part, part.text)) return false;
      if (part.has("disabled")) target_.run("ALTER TABLE {} DISABLE {} {}", part.host, info(part.kind).word, name);
      break;
    case Kind::Statistics:
      target_.ensure_schema(part.schema);
      if (!attempt(part, fmt::format("CREATE STATISTICS {} {} FROM {}", part.path(), part.text, part.host)))
        return false;
      if (part.has("target")) target_.run("ALTER STATISTICS {} SET STATISTICS {}", part.path(), part.trait("target"));
      break;
    case Kind::FamilyMember:
      return attempt(part, fmt::format("ALTER OPERATOR FAMILY {} USING {} ADD {}", part.host,
                                       quote_name(part.trait("method")), part.text));
    case Kind::Comment: {
      const std::string sql = comment_statement(part, quote_text(part.text));
      return !sql.empty() && attempt(part, sql);
    }
    case Kind::Policy:
      for (const std::string& role : part.arguments) target_.ensure_role(role);
      target_.run("CREATE POLICY {} ON {} {}", name, part.host, part.text);
      break;
    default:
      return add_constraint(part);
  }
  return true;
}

bool Migration::add_index(const Object& index, const std::string& sql) {
  if (failed_before(index)) return false;
  const auto refusal = target_.refusal_of("{}", sql);
  if (!refusal) return true;
  const bool has_duplicates = refusal->sqlstate().starts_with("23");
  if (has_duplicates && goal_.adopts() && ledger_.find(index.host_key)->object.kind == Kind::Table) {
    log::warning("adopted rows break {}, so its table is loaded instead", index.title());
    mark_stale(index.host_key);
    return false;
  }
  // Changes find their rows by the key, and would take one of two such rows for the other.
  if (has_duplicates && index.has("is_key")) throw pg::SqlError(*refusal);
  warn_of_refusal(index, index.has("is_key") ? "is left out, so each change reads the whole table" : "is left out",
                  *refusal);
  return false;
}

bool Migration::add_constraint(const Object& constraint) {
  const std::string add =
      fmt::format("ALTER TABLE {} ADD CONSTRAINT {} {}", constraint.host, quote_name(constraint.name), constraint.text);
  if (!constraint.has("valid")) return attempt(constraint, add + " NOT VALID");
  if (failed_before(constraint)) return false;
  const auto refusal = target_.refusal_of("{}", add);
  if (!refusal) return true;
  if (may_pass(*refusal) || target_.refusal_of("{} NOT VALID", add)) {
    warn_of_refusal(constraint, "is left out", *refusal);
    return false;
  }
  warn_of_old_rows(constraint, *refusal);
  return true;
}

void Migration::validate(const Object& constraint) {
  if (failed_before(constraint)) return;
  const auto refusal =
      target_.refusal_of("ALTER TABLE {} VALIDATE CONSTRAINT {}", constraint.host, quote_name(constraint.name));
  if (refusal) warn_of_old_rows(constraint, *refusal);
}

// The source's own rows can break a constraint that it calls valid: one that reads the time or calls a user's function,
// or a foreign key whose triggers were disabled. Adopted rows may break any until an audit has repaired them.
void Migration::warn_of_old_rows(const Object& constraint, const pg::SqlError& refusal) {
  if (may_pass(refusal)) throw pg::SqlError(refusal);
  warn(constraint,
       fmt::format("{} is NOT VALID on the target: {}. Once the rows are mended, run there: ALTER TABLE {} VALIDATE "
                   "CONSTRAINT {}, and restart the sink",
                   constraint.title(), refusal.what(), constraint.host, quote_name(constraint.name)),
       true);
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
  if (!attachment.text.empty()) return attach_partition(attachment);
  // An inheritor may allow NULL where its parent does not, but cannot begin to inherit so. It holds its rows just as
  // well on its own.
  return attempt(attachment, fmt::format("{}ALTER TABLE {} INHERIT {}{}", relax, attachment.host, parent, tighten),
                 "is left out, so it does not inherit from " + parent);
}

bool Migration::attach_partition(const Object& attachment) {
  const std::string& parent = attachment.trait("parent");
  const std::string fate = fmt::format("is left out, so {} does not show its rows", parent);
  if (attachment.text.starts_with("FOR VALUES WITH") && hashes_enum_ids(target_, parent)) {
    warn(attachment,
         fmt::format("{} {}: an enum has other hashes on the target than on the source", attachment.title(), fate));
    return false;
  }
  if (failed_before(attachment)) return false;
  const auto refusal =
      target_.refusal_of("ALTER TABLE {} ATTACH PARTITION {} {}", parent, attachment.host, attachment.text);
  if (!refusal) return true;
  // The old rows of a default partition, or of a table that the parent refers to, may be in the way for now.
  if (refusal->sqlstate().starts_with("23") && !stale_.empty()) {
    outcome_.waiting.insert(attachment.host_key);
    return false;
  }
  // A partition must have its parent's indexes and constraints.
  const std::string prefix = attachment.host_key + '/';
  const auto warned = warned_.lower_bound(prefix);
  if (warned == warned_.end() || !warned->starts_with(prefix)) throw pg::SqlError(*refusal);
  warn_of_refusal(attachment, fate, *refusal);
  return false;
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
    validate(part);
  }
  if (part.kind == Kind::Statistics && former.trait("target") != part.trait("target")) {
    target_.run("ALTER STATISTICS {} SET STATISTICS {}", target_.name_of(part.kind, oid)->identity,
                part.has("target") ? part.trait("target") : "-1");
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
