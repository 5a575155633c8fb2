#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/origin.h"
#include "origin/postgres/setup.h"
#include "scheme/rules/shape.h"
#include "support/text.h"

namespace fanlog {
namespace {

void check_replication_login(const std::string& url, const std::string& slot, SourceFindings& findings) {
  try {
    pg::Connection(url, {.application_name = slot, .replication = true});
  } catch (const Unavailable& refusal) {
    findings.obstacles.push_back(fmt::format("the source refuses a replication connection: {}", refusal.what()));
  }
}

void check_read_access(pg::Connection& source, SourceFindings& findings) {
  const pg::Result hidden = source.execute(R"(
    select string_agg(c.oid::regclass::text, ', ') filter (where not has_table_privilege(c.oid, 'select')),
           string_agg(c.oid::regclass::text, ', ') filter (where row_security_active(c.oid)), quote_ident(current_user)
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind = 'r' and relpersistence = 'p' and nspname !~ '^(pg_|information_schema$|fanlog$)')");
  if (!hidden.is_null(0, 0)) {
    findings.obstacles.push_back(
        fmt::format("a load may not read {}: run GRANT pg_read_all_data TO {};", hidden.text(0, 0), hidden.text(0, 2)));
  }
  if (!hidden.is_null(0, 1)) {
    findings.obstacles.push_back(
        fmt::format("row security would hide rows of {} from a load: run ALTER ROLE {} BYPASSRLS;", hidden.text(0, 1),
                    hidden.text(0, 2)));
  }
}

void check_rules(const Catalog& catalog, const Topology& topology, const std::string& name, SourceFindings& findings) {
  for (const std::string& sink : topology.sinks_of(name)) {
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

SourceFindings check_postgres_source(const Topology& topology, const std::string& name, const std::string& url) {
  const std::string slot = slot_name(name);
  pg::Connection source(url, {.application_name = slot});
  SourceFindings findings{.obstacles = obstacles(source, slot)};
  if (findings.obstacles.empty()) check_replication_login(url, slot, findings);
  check_read_access(source, findings);
  if (findings.obstacles.empty() && catalog::is_installed(source)) {
    Catalog described;
    described.apply(catalog::describe(source));
    check_rules(described, topology, name, findings);
  }
  if (source.execute("select current_setting('max_slot_wal_keep_size')").text() == "-1") {
    findings.advice.emplace_back(
        "the source keeps its log without limit while the origin is down; max_slot_wal_keep_size sets one");
  }
  return findings;
}

}  // namespace fanlog
