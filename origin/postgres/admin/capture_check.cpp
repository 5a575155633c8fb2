#include "origin/postgres/admin/capture_check.h"

#include <algorithm>

#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/catalog/publication.h"
#include "origin/postgres/continuity.h"
#include "origin/postgres/setup.h"
#include "scheme/rules/shape.h"
#include "support/postgres/psql_script.h"
#include "support/text/some_of.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

constexpr int kFirstToRefuseUnpublishedGeneratedColumns = 180000;

// The replicated tables that hold rows, by their oids.
struct Chosen {
  std::map<uint64_t, const Table*> tables;
  std::set<uint64_t> oids;
  std::set<uint64_t> awaiting_old_rows;
};

Chosen choose(const Catalog& catalog, const Topology& topology, const NodeSpec& origin) {
  Chosen chosen;
  for (const auto& [id, view] : project(catalog, origin.rules, {}).tables) {
    if (!view->table().holds_rows) continue;
    chosen.tables[id] = catalog.table(id);
    chosen.oids.insert(id);
  }
  for (const std::string& sink : topology.sinks_of(origin.stream())) {
    for (const auto& [id, view] : project(catalog, origin.rules, topology.node(sink).rules).tables) {
      if (view->awaits_old_rows) chosen.awaiting_old_rows.insert(id);
    }
  }
  return chosen;
}

void check_tables(pg::Connection& source, const catalog::Publication& publication, const Chosen& chosen,
                  SourceFindings& findings) {
  std::vector<std::string> listed;
  std::vector<std::string> at_risk_in_upgrade;
  for (const catalog::Publication::Facts& facts : publication.examine(source, chosen.oids)) {
    const Table& table = *chosen.tables.at(facts.id);
    const bool awaits_old_rows = chosen.awaiting_old_rows.contains(facts.id);
    std::string obstacle = catalog::obstacle_to_publishing(facts, table.name.text());
    if (obstacle.empty() && awaits_old_rows) obstacle = catalog::obstacle_to_old_rows(facts, table.name.text());
    if (!obstacle.empty()) findings.obstacles.push_back(std::move(obstacle));
    const bool has_generated =
        std::any_of(table.columns.begin(), table.columns.end(), [](const Column& one) { return !one.sent; });
    if (has_generated && (table.logs_old_rows || facts.needs_identity || awaits_old_rows)) {
      at_risk_in_upgrade.push_back(table.name.text());
    }
  }
  for (const uint64_t oid : publication.to_be_listed(source, chosen.oids))
    listed.push_back(chosen.tables.at(oid)->name.text());
  if (!listed.empty()) {
    findings.advice.push_back(
        fmt::format("the publication lists these tables by name, so PostgreSQL refuses ALTER TABLE ... SET "
                    "UNLOGGED on them until they are in the origin's `exclude`: {}",
                    some_of(listed)));
  }
  if (!at_risk_in_upgrade.empty() && source.server_version() < kFirstToRefuseUnpublishedGeneratedColumns) {
    findings.advice.push_back(
        fmt::format("after pg_upgrade to 18, these tables would refuse updates until the origin has started, "
                    "so run `fanlog teardown` before it: {}",
                    some_of(at_risk_in_upgrade)));
  }
}

// The origin reads every sequence, also those of tables that it leaves out.
void check_sequences(pg::Connection& source, SourceFindings& findings) {
  const pg::Result found = source.execute(R"(
    select oid::regclass from pg_class
    where oid in (select fanlog.ddl_origin_sequences())
      and not (has_table_privilege(oid, 'select') and has_schema_privilege(relnamespace, 'usage'))
    order by 1)");
  std::vector<std::string> unreadable;
  for (int row = 0; row < found.rows(); ++row) unreadable.push_back(found.string(row));
  if (unreadable.empty()) return;
  findings.obstacles.push_back(
      fmt::format("the origin may not read the sequences {}: run GRANT pg_read_all_data TO {};", some_of(unreadable),
                  pg::role_of(source)));
}

// An origin halts rather than read a publication that leaves changes out.
void check_publication(pg::Connection& source, const std::string& name, SourceFindings& findings) {
  if (!publication_version(source, name).empty()) return;
  findings.obstacles.emplace_back(altered_publication_error(name).what());
}

void advise_on_other_publications(pg::Connection& source, SourceFindings& findings) {
  const pg::Result others = source.execute(
      "select string_agg(quote_ident(pubname), ', ') from pg_publication where puballtables and not "
      "starts_with(pubname, 'fanlog_')");
  if (others.is_null(0, 0)) return;
  findings.advice.push_back(
      fmt::format("a publication of all tables ({}) also sends the tables in the schema fanlog, and a "
                  "PostgreSQL subscriber stops at a table that it lacks. Give it those tables, or "
                  "publish its schemas instead",
                  others.text()));
}

}  // namespace

Catalog check_capture(pg::Connection& source, const Topology& topology, const std::string& origin, DdlCapture ddl,
                      SourceFindings& findings) {
  const NodeSpec& spec = topology.node(origin);
  source.execute("begin; set local lock_timeout = '1s'");
  const bool polls = prepare_capture(source, origin, ddl);
  Catalog described;
  described.apply(catalog::describe(source));
  const catalog::Publication publication(slot_name(origin));
  if (!publication.exists(source)) publication.create(source);
  publication.choose(source, spec.rules, !polls);
  check_publication(source, slot_name(origin), findings);
  check_tables(source, publication, choose(described, topology, spec), findings);
  check_sequences(source, findings);
  source.execute("rollback");

  if (polls) {
    findings.advice.push_back(
        fmt::format("{}, so DDL is followed by polling. A replicated table that loses its primary key refuses updates "
                    "and deletes until the "
                    "origin has seen that, unless you set REPLICA IDENTITY FULL first",
                    ddl == DdlCapture::Poll ? "`ddl` is \"poll\"" : "the role may not create event triggers"));
  }
  advise_on_other_publications(source, findings);
  return described;
}

}  // namespace fanlog::pg_source
