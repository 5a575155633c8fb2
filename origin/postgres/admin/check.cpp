#include <algorithm>

#include "origin/postgres/admin/capture_check.h"
#include "origin/postgres/admin/left_behind.h"
#include "origin/postgres/ddl_capture.h"
#include "origin/postgres/postgres_source.h"
#include "origin/postgres/setup.h"
#include "origin/postgres/source_server.h"
#include "origin/postgres/wal/synchronous.h"
#include "scheme/rules/shape.h"
#include "support/postgres/psql_script.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace fanlog::pg_source {
namespace {

void check_replication_login(const std::string& url, const std::string& slot, SourceFindings& findings) {
  try {
    pg::Connection(url, {.application_name = slot, .replication = true});
  } catch (const Unavailable& refusal) {
    findings.obstacles.push_back(fmt::format("the source refuses a replication connection: {}", refusal.what()));
  }
}

// It asks the source's own catalog, so that it can tell before Fanlog's functions may be installed.
void check_read_access(pg::Connection& source, const Rules& rules, SourceFindings& findings) {
  const pg::Result tables = source.execute(R"(
    select c.oid, nspname, relname, coalesce(inhparent, 0), c.oid::regclass,
           relkind = 'r' and not has_table_privilege(c.oid, 'select'), relkind = 'r' and row_security_active(c.oid)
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
        fmt::format("a load may not read {}: run GRANT pg_read_all_data TO {};", join(unreadable, ", "), role));
  }
  if (!filtered.empty()) {
    findings.obstacles.push_back(fmt::format(
        "row security would hide rows of {} from a load: run ALTER ROLE {} BYPASSRLS;", join(filtered, ", "), role));
  }
}

void advise_on_log_limit(pg::Connection& source, SourceFindings& findings) {
  constexpr int64_t kGigabyte = int64_t{1} << 30U;
  constexpr int64_t kLeastGigabytes = 10;
  const pg::Result log = source.execute(R"(
    select pg_size_bytes(current_setting('max_slot_wal_keep_size')), current_setting('max_slot_wal_keep_size'),
           (wal_bytes * 86400 / greatest(3600, extract(epoch from now() - stats_reset)))::int8
    from pg_stat_wal)");
  const int64_t limit = log.integer(0, 0);
  const int64_t daily = log.integer(0, 2);
  if (limit >= daily) return;
  findings.advice.push_back(fmt::format(
      "the source writes about {} of log a day. While the origin is down, it keeps {}. To keep at least a day's, if "
      "pg_wal has the room, run ALTER SYSTEM SET max_slot_wal_keep_size = '{}GB'; SELECT pg_reload_conf();",
      format_size(static_cast<uint64_t>(daily)),
      limit < 0 ? "all of it, until its disk is full"
                : fmt::format("{}, and beyond that every sink must load again", log.text(0, 1)),
      std::max(kLeastGigabytes, daily / kGigabyte + 1)));
}

void advise_on_copies(pg::Connection& source, const NodeSpec& origin, SourceFindings& findings) {
  const std::string slot = slot_name(origin.name);
  if (origin.copies == 1) return;
  if (!may_be_synchronous_standby(source, slot)) {
    findings.advice.push_back(
        fmt::format("commits do not wait for the {} copies. To lose none, once the nodes run: ALTER SYSTEM SET "
                    "synchronous_standby_names = '{}'; SELECT pg_reload_conf();",
                    origin.copies, slot));
  }
  const std::string setting = source.execute("show synchronous_commit").string();
  if (setting == "off" || setting == "local") {
    findings.advice.push_back(fmt::format("with synchronous_commit = {}, commits wait for no copy", setting));
  }
}

void check_rules(const Catalog& catalog, const Topology& topology, const std::string& name, SourceFindings& findings) {
  for (const std::string& sink : topology.sinks_of(topology.node(name).stream())) {
    const Shape shape = project(catalog, topology.node(name).rules, topology.node(sink).rules);
    for (const auto& [id, view] : shape.tables) {
      if (!view->problem.empty()) findings.obstacles.push_back(fmt::format("for {}: {}", sink, view->problem));
    }
    for (const std::string& warning : rule_warnings(shape, topology.node(sink).rules)) {
      findings.advice.push_back(fmt::format("for {}: {}", sink, warning));
    }
  }
}

}  // namespace

SourceFindings check_source(const SourceOptions& options, const Topology& topology) {
  const std::string& name = options.name;
  const std::string& url = options.url;
  const std::string slot = slot_name(name);
  pg::Connection source(url, {.application_name = slot});
  SourceFindings findings{.obstacles = obstacles(source, slot, name)};
  if (findings.obstacles.empty()) check_replication_login(url, slot, findings);
  check_read_access(source, topology.node(name).rules, findings);
  if (findings.obstacles.empty()) {
    const Catalog catalog = check_capture(source, topology, name, ddl_capture_of(options), findings);
    check_rules(catalog, topology, name, findings);
    for (std::string& sentence : list_left_behind(source, catalog)) findings.advice.push_back(std::move(sentence));
  }
  advise_on_log_limit(source, findings);
  advise_on_copies(source, topology.node(name), findings);
  for (std::string& advice : advice_on_failover(source, url)) findings.advice.push_back(std::move(advice));
  return findings;
}

}  // namespace fanlog::pg_source
