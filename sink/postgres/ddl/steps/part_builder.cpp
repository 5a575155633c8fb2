#include "sink/postgres/ddl/steps/part_builder.h"

#include <algorithm>
#include <utility>

#include "sink/postgres/ddl/steps/comments.h"
#include "sink/postgres/ddl/steps/grants.h"
#include "sink/postgres/ddl/steps/names.h"
#include "sink/postgres/ddl/steps/schema_object_builder.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::ddl {

std::string index_statement(const Object& index) {
  return fmt::format("CREATE {}INDEX {} ON ONLY {} {}", index.has("unique") ? "UNIQUE " : "", quote_name(index.name),
                     index.host, index.text);
}

void PartBuilder::build(const Object& part) {
  if (part.kind == Kind::Privileges) {
    grant(target_, ledger_, part);
    return ledger_.put({part});
  }
  const Built* known = ledger_.find(part.key);
  const Oid oid = known != nullptr ? target_.locate(part) : find_equivalent(part);
  if (oid != 0) {
    alter(known != nullptr ? known->object : Object{}, part, oid);
  } else if (!create(part)) {
    return ledger_.erase(part.key);
  }
  Built built{part};
  if (warnings_.has_warned(part.key)) built.object.traits.erase("valid");
  ledger_.put(std::move(built));
  effects_.remade.insert(part.key);
}

// Finds a part that came with a parent's, stayed after a detach, or was in a table before the sink.
Oid PartBuilder::find_equivalent(const Object& part) {
  const bool is_index = part.kind == Kind::Index;
  const bool is_constraint = part.kind == Kind::Key || part.kind == Kind::Check || part.kind == Kind::ForeignKey;
  if (!is_index && !is_constraint) return target_.locate(part);
  if (is_constraint) free_constraint_name(target_, part.host, part.name);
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
    move_object(target_, part.kind, found.integer(row, 0), "", part.name);
    return found.integer(row, 0);
  }
  return 0;
}

bool PartBuilder::is_spoken_for(const std::string& table, const std::string& name) const {
  const std::vector<const Object*> parts = diff_.wanted_parts(table);
  return std::any_of(parts.begin(), parts.end(), [&](const Object* part) { return part->name == name; });
}

bool PartBuilder::create(const Object& part) {
  const std::string name = quote_name(part.name);
  const std::string column = quote_name(part.column);
  switch (part.kind) {
    case Kind::DomainCheck: {
      // If stale rows violate the check, it is added as NOT VALID, which still enforces it for new values.
      const std::string add = fmt::format("ALTER DOMAIN {} ADD CONSTRAINT {} {}", part.host, name, part.text);
      return !target_.refusal_of("{}", add) || warnings_.attempt(part, add + " NOT VALID");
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
      // An identity column must be NOT NULL. If it is still nullable because its values are being loaded, this waits.
      if (!column_named(target_.columns(part.host), part.column)->not_null && loads_.is_stale(part.host_key))
        return false;
      target_.run(
          "ALTER TABLE ONLY {0} ALTER {1} DROP DEFAULT; ALTER TABLE {0} ALTER {1} ADD GENERATED {2} AS IDENTITY "
          "(SEQUENCE "
          "NAME {3} {4})",
          part.host, column, part.trait("when"), part.path(), part.text);
      break;
    case Kind::Default:
      return warnings_.attempt(
          part, fmt::format("ALTER TABLE ONLY {} ALTER {} SET DEFAULT {}", part.host, column, part.text));
    case Kind::Index:
      return add_index(part, index_statement(part));
    case Kind::Key:
      return add_index(part, fmt::format("ALTER TABLE ONLY {} ADD CONSTRAINT {} {}", part.host, name, part.text));
    case Kind::Attachment:
      return attacher_.attach(part);
    case Kind::IndexLink:
      return !target_.refusal_of("ALTER INDEX {} ATTACH PARTITION {}", part.trait("parent"), part.path());
    case Kind::Trigger:
    case Kind::Rule:
      if (!warnings_.attempt(part, part.text)) return false;
      if (part.has("disabled")) target_.run("ALTER TABLE {} DISABLE {} {}", part.host, info(part.kind).word, name);
      break;
    case Kind::Statistics:
      target_.ensure_schema(part.schema);
      if (!warnings_.attempt(part, fmt::format("CREATE STATISTICS {} {} FROM {}", part.path(), part.text, part.host)))
        return false;
      if (part.has("target")) target_.run("ALTER STATISTICS {} SET STATISTICS {}", part.path(), part.trait("target"));
      break;
    case Kind::FamilyMember:
      return warnings_.attempt(part, fmt::format("ALTER OPERATOR FAMILY {} USING {} ADD {}", part.host,
                                                 quote_name(part.trait("method")), part.text));
    case Kind::Comment: {
      const std::string sql = comment_statement(target_, ledger_, part, quote_text(part.text));
      return !sql.empty() && warnings_.attempt(part, sql);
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

bool PartBuilder::add_index(const Object& index, const std::string& sql) {
  if (warnings_.failed_before(index)) return false;
  const auto refusal = target_.refusal_of("{}", sql);
  if (!refusal) return true;
  const bool has_duplicates = refusal->sqlstate().starts_with("23");
  if (has_duplicates && diff_.goal().adopts() && ledger_.find(index.host_key)->object.kind == Kind::Table) {
    log::warning("adopted rows break {}, so its table is loaded instead", index.title());
    loads_.mark_stale(index.host_key);
    return false;
  }
  // Duplicate keys are an error and not a warning, because changes find their rows by key and could hit the wrong one.
  if (has_duplicates && index.has("is_key")) throw pg::SqlError(*refusal);
  warnings_.warn_of_refusal(
      index, index.has("is_key") ? "is left out, so each change reads the whole table" : "is left out", *refusal);
  return false;
}

bool PartBuilder::add_constraint(const Object& constraint) {
  const std::string add =
      fmt::format("ALTER TABLE {} ADD CONSTRAINT {} {}", constraint.host, quote_name(constraint.name), constraint.text);
  if (!constraint.has("valid")) return warnings_.attempt(constraint, add + " NOT VALID");
  if (warnings_.failed_before(constraint)) return false;
  const auto refusal = target_.refusal_of("{}", add);
  if (!refusal) return true;
  if (may_pass(*refusal) || target_.refusal_of("{} NOT VALID", add)) {
    warnings_.warn_of_refusal(constraint, "is left out", *refusal);
    return false;
  }
  warn_of_old_rows(constraint, *refusal);
  return true;
}

void PartBuilder::validate(const Object& constraint) {
  if (warnings_.failed_before(constraint)) return;
  const auto refusal =
      target_.refusal_of("ALTER TABLE {} VALIDATE CONSTRAINT {}", constraint.host, quote_name(constraint.name));
  if (refusal) warn_of_old_rows(constraint, *refusal);
}

// The source's own rows can break a constraint that it calls valid: one that reads the time or calls a user's function,
// or a foreign key whose triggers were disabled. Adopted rows may break any until an audit has repaired them.
void PartBuilder::warn_of_old_rows(const Object& constraint, const pg::SqlError& refusal) {
  if (may_pass(refusal)) throw pg::SqlError(refusal);
  warnings_.warn(
      constraint,
      fmt::format("{} is NOT VALID on the target: {}. Once the rows are mended, run there: ALTER TABLE {} VALIDATE "
                  "CONSTRAINT {}, and restart the sink",
                  constraint.title(), refusal.what(), constraint.host, quote_name(constraint.name)),
      true);
}

// `former` is empty for a part that was found.
void PartBuilder::alter(const Object& former, const Object& part, Oid oid) {
  const std::string name = quote_name(part.name);
  if (part.kind == Kind::Default && (former.text != part.text || effects_.altered_tables.contains(part.host_key))) {
    // The target updates a default's text by itself after a rename or a type's new attribute, so the default is set
    // again only if it still differs.
    const bool is_right = target_.holds(R"(
        pg_get_expr(adbin, adrelid) = $3 from pg_attrdef join pg_attribute on (attrelid, attnum) = (adrelid, adnum)
        where adrelid = $1 and attname = $2)",
                                        {std::to_string(oid), part.column, part.text});
    if (!is_right) create(part);
  }
  if (part.kind == Kind::Identity && former != part) {
    move_object(target_, part.kind, oid, "", part.name);
    target_.run("ALTER TABLE {} ALTER {} SET GENERATED {}", part.host, quote_name(part.column), part.trait("when"));
    alter_sequence(target_, part);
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

}  // namespace fanlog::ddl
