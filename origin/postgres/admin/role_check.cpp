#include "origin/postgres/admin/role_check.h"

#include "scheme/rules/shape.h"
#include "support/postgres/psql_script.h"
#include "support/text/some_of.h"

namespace fanlog::pg_source {
namespace {

// Capture takes four, the walsender among them, and a load two.
constexpr int64_t kLeastConnections = 6;
// With as many loads and audits as run at once.
constexpr int64_t kMostConnections = 16;

void check_read_access(pg::Connection& source, const Rules& rules, SourceFindings& findings) {
  const pg::Result tables = source.execute(R"(
    select c.oid, nspname, relname, coalesce(inhparent, 0), c.oid::regclass,
           relkind = 'r' and not (has_table_privilege(c.oid, 'select') and has_schema_privilege(n.oid, 'usage')),
           relkind = 'r' and row_security_active(c.oid)
    from pg_class c join pg_namespace n on n.oid = relnamespace left join pg_inherits on inhrelid = c.oid and relispartition
    where relkind in ('r', 'p') and relpersistence = 'p' and nspname !~ '^(pg_|information_schema$|fanlog$)')");
  CatalogChange listing;
  for (int row = 0; row < tables.rows(); ++row) {
    listing.defined.push_back(
        {.key = std::string(tables.text(row, 0)),
         .table = Table{.id = static_cast<TableId>(tables.integer(row, 0)),
                        .name = {std::string(tables.text(row, 1)), std::string(tables.text(row, 2))},
                        .partition_of = static_cast<TableId>(tables.integer(row, 3))}});
  }
  Catalog catalog;
  catalog.apply(listing);
  const Shape kept = project(catalog, rules, {});
  std::vector<std::string> unreadable;
  std::vector<std::string> filtered;
  for (int row = 0; row < tables.rows(); ++row) {
    if (!kept.tables.contains(static_cast<TableId>(tables.integer(row, 0)))) continue;
    if (tables.boolean(row, 5)) unreadable.emplace_back(tables.text(row, 4));
    if (tables.boolean(row, 6)) filtered.emplace_back(tables.text(row, 4));
  }
  const std::string role = pg::role_of(source);
  if (!unreadable.empty()) {
    findings.obstacles.push_back(
        fmt::format("a load may not read {}: run GRANT pg_read_all_data TO {};", some_of(unreadable), role));
  }
  if (!filtered.empty()) {
    findings.obstacles.push_back(fmt::format(
        "row security would hide rows of {} from a load: run ALTER ROLE {} BYPASSRLS;", some_of(filtered), role));
  }
}

// Every role may call these, unless an administrator has revoked that.
void check_server_functions(pg::Connection& source, SourceFindings& findings) {
  const pg::Result revoked = source.execute(R"(
    select string_agg(oid::regprocedure::text, ', ') from pg_proc
    where pronamespace = 'pg_catalog'::regnamespace and not has_function_privilege(oid, 'execute')
      and proname in ('pg_control_system', 'pg_logical_emit_message', 'pg_create_logical_replication_slot',
                      'pg_drop_replication_slot', 'pg_replication_slot_advance', 'pg_logical_slot_peek_binary_changes',
                      'pg_current_wal_flush_lsn', 'pg_current_wal_insert_lsn', 'pg_try_advisory_lock'))");
  if (revoked.is_null(0, 0)) return;
  findings.obstacles.push_back(
      fmt::format("the origin may not call some of PostgreSQL's functions: run GRANT EXECUTE ON FUNCTION {} TO {};",
                  revoked.text(), pg::role_of(source)));
}

// The origin's own sessions do not count as taken, so the answer is the same while it runs.
void check_connections(pg::Connection& source, const std::string& slot, SourceFindings& findings) {
  const pg::Result limits = source.execute(R"(
    with others as (
      select usesysid, datid from pg_stat_activity
      where usesysid is not null and datid is not null and application_name <> $1
        and pid not in (select pid from pg_stat_replication)
    ), limits(name, most, taken, remedy) as (
      select 'the connection limit of the role', rolconnlimit, (select count(*) from others where usesysid = r.oid),
             format('ALTER ROLE %I CONNECTION LIMIT', rolname)
      from pg_roles r where rolname = session_user and not rolsuper
      union all
      select 'the connection limit of the database', datconnlimit, (select count(*) from others where datid = d.oid),
             format('ALTER DATABASE %I CONNECTION LIMIT', datname)
      from pg_database d where datname = current_database() and current_setting('is_superuser') = 'off'
      union all
      select 'max_connections', current_setting('max_connections')::int,
             (select count(*) from others) + case current_setting('is_superuser') when 'on' then 0 else
               current_setting('superuser_reserved_connections')::int
               + coalesce(current_setting('reserved_connections', true)::int, 0) end,
             'ALTER SYSTEM SET max_connections ='
    )
    select name, greatest(most - taken, 0), format('run %s %s;', remedy, taken + $2::int) from limits
    where most >= 0 and most - taken < $2::int)",
                                           {slot, std::to_string(kMostConnections)});
  for (int row = 0; row < limits.rows(); ++row) {
    const int64_t left = limits.integer(row, 1);
    (left < kLeastConnections ? findings.obstacles : findings.advice)
        .push_back(fmt::format("{} leaves the origin {} connections, and it needs {} to {}: {}{}", limits.text(row, 0),
                               left, kLeastConnections, kMostConnections, limits.text(row, 2),
                               limits.text(row, 0) == "max_connections" ? " and restart PostgreSQL" : ""));
  }
}

}  // namespace

void check_role(pg::Connection& source, const std::string& slot, const Rules& rules, SourceFindings& findings) {
  check_read_access(source, rules, findings);
  check_server_functions(source, findings);
  check_connections(source, slot, findings);
}

}  // namespace fanlog::pg_source
