#include "sink/postgres/ddl/database.h"

#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

constexpr const char* kSettle = "delete from fanlog.built where false";

// The ids of `types` with spaces between them, as an oidvector is spelled.
std::string type_ids(const std::vector<std::string>& types) {
  std::string sql = "concat_ws(' ', null::text";
  for (const std::string& type : types) sql += fmt::format(", coalesce(to_regtype({})::oid, 0)", quote_text(type));
  return sql + ')';
}

}  // namespace

pg::Result Database::query(const std::string& sql, const pg::Parameters& parameters) {
  return parameters.empty() ? connection_.execute(sql) : connection_.execute_prepared(sql, parameters);
}

bool Database::holds(const std::string& condition, const pg::Parameters& parameters) {
  return query("select " + condition, parameters).boolean();
}

void Database::settle() { connection_.execute(kSettle); }

std::optional<pg::SqlError> Database::attempt(const std::string& sql) {
  connection_.execute(std::string(kSettle) + "; savepoint attempt");
  try {
    connection_.execute(sql + "\n;release attempt");
    return std::nullopt;
  } catch (const pg::SqlError& refusal) {
    if (is_lock_failure(refusal)) throw;
    connection_.execute("rollback to attempt; release attempt");
    return refusal;
  }
}

Oid Database::find(const std::string& sql, const pg::Parameters& parameters) {
  const pg::Result found = query(sql, parameters);
  return found.rows() == 0 || found.is_null(0, 0) ? 0 : found.integer();
}

Oid Database::locate(const Object& object) {
  const std::string schema = fmt::format("to_regnamespace({})", quote_text(quote_name(object.schema)));
  switch (object.kind) {
    case Kind::Schema:
      return find("select oid from pg_namespace where nspname = $1", {object.name});
    case Kind::Extension:
      return find("select oid from pg_extension where extname = $1", {object.name});
    case Kind::Collation:
      return find("select to_regcollation($1)::oid", {object.path()});
    case Kind::BaseType:
      return find("select oid from pg_type where typname = $2 and typnamespace = to_regnamespace($1) and typarray <> 0",
                  {quote_name(object.schema), object.name});
    case Kind::Dictionary:
      return find("select oid from pg_ts_dict where dictname = $2 and dictnamespace = to_regnamespace($1)",
                  {quote_name(object.schema), object.name});
    case Kind::SearchConfiguration:
      return find("select oid from pg_ts_config where cfgname = $2 and cfgnamespace = to_regnamespace($1)",
                  {quote_name(object.schema), object.name});
    case Kind::OperatorFamily:
      return find(
          "select f.oid from pg_opfamily f join pg_am m on m.oid = opfmethod "
          "where opfnamespace = to_regnamespace($1) and opfname = $2 and amname = $3",
          {quote_name(object.schema), object.name, object.arguments.at(0)});
    case Kind::OperatorClass:
      return find(
          "select c.oid from pg_opclass c join pg_am m on m.oid = opcmethod "
          "where opcnamespace = to_regnamespace($1) and opcname = $2 and amname = $3",
          {quote_name(object.schema), object.name, object.arguments.at(0)});
    case Kind::FamilyMember:
      return find(R"(
          select id from (select oid, 'OPERATOR', amopfamily, amopstrategy, amoplefttype, amoprighttype from pg_amop
                          union all
                          select oid, 'FUNCTION', amprocfamily, amprocnum, amproclefttype, amprocrighttype
                          from pg_amproc) members(id, what, family, number, one, other)
          join pg_opfamily f on f.oid = family join pg_am m on m.oid = opfmethod
          where opfnamespace = to_regnamespace($1) and opfname = $2 and amname = $3 and what = $4 and number = $5
            and one = to_regtype($6) and other = to_regtype($7))",
                  {quote_name(object.schema), object.trait("family"), object.trait("method"), object.trait("what"),
                   object.trait("number"), object.arguments.at(0), object.arguments.at(1)});
    case Kind::Enum:
    case Kind::Range:
    case Kind::Domain:
    case Kind::Composite:
      // Base types are ignored, because the match may be an automatic array type, which PostgreSQL renames when a new
      // type needs its name.
      return find("select oid from pg_type where oid = to_regtype($1) and typtype <> 'b'", {object.path()});
    case Kind::Sequence:
    case Kind::Table:
    case Kind::View:
    case Kind::MaterializedView:
      return find("select to_regclass($1)::oid", {object.path()});
    case Kind::Function:
      return find(
          fmt::format("select oid from pg_proc where proname = {} and pronamespace = {} and proargtypes::text = {}",
                      quote_text(object.name), schema, type_ids(object.arguments)),
          {});
    case Kind::Operator:
      return find(fmt::format("select oid from pg_operator where oprname = {} and oprnamespace = {} and oprcode <> 0 "
                              "and concat_ws(' ', nullif(oprleft, 0), oprright) = {}",
                              quote_text(object.name), schema, type_ids(object.arguments)),
                  {});
    case Kind::Cast:
      return find("select oid from pg_cast where castsource = to_regtype($1) and casttarget = to_regtype($2)",
                  {object.arguments.at(0), object.arguments.at(1)});
    case Kind::DomainCheck:
      return find("select oid from pg_constraint where conrelid = 0 and contypid = to_regtype($1) and conname = $2",
                  {object.host, object.name});
    case Kind::Ownership:
    case Kind::Identity:
      return find(R"(
          select objid from pg_depend d join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid)
          where refclassid = 'pg_class'::regclass and classid = 'pg_class'::regclass and refobjid = to_regclass($1)
            and attname = $2 and case when $3 then deptype = 'i' else deptype = 'a' and objid = to_regclass($4) end
            and exists (select from pg_sequence where seqrelid = objid))",
                  {object.host, object.column, object.kind == Kind::Identity ? "t" : "f", object.path()});
    case Kind::Default:
      return find(
          "select attrelid from pg_attribute where attrelid = to_regclass($1) and attname = $2 and atthasdef "
          "and attgenerated = ''",
          {object.host, object.column});
    case Kind::Check:
    case Kind::Key:
    case Kind::ForeignKey:
      return find("select oid from pg_constraint where conrelid = to_regclass($1) and conname = $2",
                  {object.host, object.name});
    case Kind::Index:
      return find("select indexrelid from pg_index where indexrelid = to_regclass($1) and indrelid = to_regclass($2)",
                  {object.path(), object.host});
    case Kind::Attachment:
    case Kind::IndexLink:
      return find("select inhrelid from pg_inherits where inhrelid = to_regclass($1) and inhparent = to_regclass($2)",
                  {object.kind == Kind::Attachment ? object.host : object.path(), object.trait("parent")});
    case Kind::Trigger:
      return find("select oid from pg_trigger where tgrelid = to_regclass($1) and tgname = $2",
                  {object.host, object.name});
    case Kind::Policy:
      return find("select oid from pg_policy where polrelid = to_regclass($1) and polname = $2",
                  {object.host, object.name});
    case Kind::Rule:
      return find("select oid from pg_rewrite where ev_class = to_regclass($1) and rulename = $2",
                  {object.host, object.name});
    case Kind::Statistics:
      return find("select oid from pg_statistic_ext where stxrelid = to_regclass($1) and stxname = $2",
                  {object.host, object.name});
    case Kind::ExtensionRoutines:
    case Kind::ExtensionTable:
    case Kind::Refresh:
    case Kind::Privileges:
    case Kind::Comment:
      break;
  }
  return 0;
}

std::optional<ActualName> Database::name_of(Kind kind, Oid oid) {
  const pg::Result found = query(R"(
      select case when $1 = 'pg_extension' then (select nspname::text from pg_extension e, pg_namespace n
                                                 where e.oid = $2 and n.oid = extnamespace)
                  else (parse_ident(schema))[1] end,
             case when $1 = 'pg_proc' then (select proname::text from pg_proc where oid = $2)
                  when $1 = 'pg_constraint' then (select conname::text from pg_constraint where oid = $2)
                  when $1 = 'pg_operator' then (select oprname::text from pg_operator where oid = $2)
                  when $1 = 'pg_collation' then (select collname::text from pg_collation where oid = $2)
                  when $1 = 'pg_opfamily' then (select opfname::text from pg_opfamily where oid = $2)
                  when $1 = 'pg_opclass' then (select opcname::text from pg_opclass where oid = $2)
                  else (parse_ident(name))[1] end,
             case when $1 = 'pg_constraint' then (select conrelid::regclass::text from pg_constraint where oid = $2)
                  else identity end
      from pg_identify_object($1::text::regclass, $2::oid, 0) where identity is not null)",
                                 {std::string(info(kind).catalog), std::to_string(oid)});
  if (found.rows() == 0) return std::nullopt;
  return ActualName{found.string(0, 0), found.string(0, 1), found.string(0, 2)};
}

bool Database::is_inherited_check(Oid constraint) {
  return holds("contype = 'c' and coninhcount > 0 from pg_constraint where oid = $1", {std::to_string(constraint)});
}

std::vector<ActualColumn> Database::columns(const std::string& relation) {
  const pg::Result rows = query(R"(
      select attnum, attname, format_type(atttypid, atttypmod), attnotnull, attinhcount > 0, attgenerated <> '',
             attidentity <> '', atthasdef, case when atthasmissing then array_to_string(attmissingval, '') end
      from pg_attribute where attrelid = to_regclass($1) and attnum > 0 and not attisdropped order by attnum)",
                                {relation});
  std::vector<ActualColumn> found;
  for (int row = 0; row < rows.rows(); ++row) {
    found.push_back({rows.integer(row, 0), rows.string(row, 1), rows.string(row, 2), rows.boolean(row, 3),
                     rows.boolean(row, 4), rows.boolean(row, 5), rows.boolean(row, 6), rows.boolean(row, 7)});
    if (!rows.is_null(row, 8)) found.back().missing = rows.string(row, 8);
  }
  return found;
}

std::vector<std::string> Database::labels(const std::string& type) {
  const pg::Result rows =
      query("select enumlabel from pg_enum where enumtypid = to_regtype($1) order by enumsortorder", {type});
  std::vector<std::string> found;
  for (int row = 0; row < rows.rows(); ++row) found.push_back(rows.string(row));
  return found;
}

void Database::ensure_schema(const std::string& name) {
  if (name.empty() || !schemas_.insert(name).second) return;
  if (holds("exists (select from pg_namespace where nspname = $1)", {name})) return;
  run("CREATE SCHEMA {}", quote_name(name));
  made_schemas_.insert(name);
}

void Database::ensure_role(const std::string& name) {
  if (!roles_.insert(name).second || holds("exists (select from pg_roles where rolname = $1)", {name})) return;
  // A duplicate is no error. Roles belong to the whole server, so a sink of another database may just have created it.
  const auto refusal = refusal_of("CREATE ROLE {} NOLOGIN", quote_name(name));
  if (refusal && refusal->sqlstate() != "23505" && refusal->sqlstate() != "42710") throw pg::SqlError(*refusal);
}

bool may_pass(const pg::SqlError& refusal) {
  const std::string& state = refusal.sqlstate();
  return state.starts_with("40") || state.starts_with("53") || state == "55P03" || state == "57014" || state == "25006";
}

bool is_lock_failure(const pg::SqlError& refusal) {
  return refusal.sqlstate() == "55P03" || refusal.sqlstate() == "40P01";
}

const ActualColumn* column_named(const std::vector<ActualColumn>& columns, const std::string& name) {
  for (const ActualColumn& column : columns) {
    if (column.name == name) return &column;
  }
  return nullptr;
}

bool same_spelling(std::string one, std::string other) {
  std::erase(one, '"');
  std::erase(other, '"');
  return one == other;
}

std::string full_type(const Field& field) {
  return field.collation.empty() ? field.type : field.type + " COLLATE " + field.collation;
}

}  // namespace fanlog::ddl
