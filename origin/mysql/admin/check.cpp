#include "origin/mysql/admin/check.h"

#include <algorithm>

#include "origin/mysql/admin/grants.h"
#include "origin/mysql/capture/continuity.h"
#include "origin/mysql/capture/hosts.h"
#include "origin/mysql/capture/settings.h"
#include "origin/mysql/catalog/catalog_reading.h"
#include "origin/notes.h"
#include "origin/rule_check.h"
#include "origin/stream_end.h"
#include "scheme/mysql/native_table.h"
#include "scheme/rules/follow.h"
#include "scheme/rules/shape.h"
#include "support/text/some_of.h"

namespace fanlog::mysql_source {
namespace {

void add_all(std::vector<std::string>& all, const std::vector<std::string>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

// Reading the file refuses these already, unless a variable hides the kind of source.
void refuse_unsupported(const Topology& topology, const NodeSpec& origin, SourceFindings& findings) {
  if (origin.copies > 1) findings.obstacles.emplace_back(kNoZeroLossCommits);
  for (const std::string& sink : topology.sinks_of(origin.stream())) {
    if (topology.node(sink).rules.writes.empty()) continue;
    findings.obstacles.push_back(
        fmt::format("{} has `writes`, but only a PostgreSQL source takes writes from its copies. Remove it", sink));
  }
}

void check_privileges(mysql::Connection& source, const Privileges& has, const Rules& rules, SourceFindings& findings) {
  if (!has.reads_log) {
    findings.obstacles.push_back("the user may not read the binary log: " +
                                 grant_on_server(source, "REPLICATION SLAVE"));
  }
  if (!has.sees_log_position) {
    findings.obstacles.push_back("the user may not see where the binary log ends: " +
                                 grant_on_server(source, "REPLICATION CLIENT"));
  }
  if (!has.selects) {
    // The server hides the tables on which a user has no privilege, so nothing else would tell that they are missing.
    (rules.tables.empty() ? findings.obstacles : findings.advice)
        .push_back("the user may not read every table, and those that it cannot see are not replicated: " +
                   grant_on_tables(source, "SELECT"));
  }
  if (!has.locks_tables && !source.is_mariadb()) {
    (has.selects || rules.tables.empty() ? findings.obstacles : findings.advice)
        .push_back("audits, and loads of tables without a key, lock a busy table for a moment: " +
                   grant_on_tables(source, "SELECT, LOCK TABLES"));
  }
}

void check_database(mysql::Connection& source, SourceFindings& findings) {
  const std::string& database = source.url().database;
  if (database.empty()) return;
  const std::string query = "select 1 from information_schema.schemata where schema_name = ";
  if (source.execute(query + mysql::quote_text(database)).rows() > 0) return;
  findings.obstacles.push_back(fmt::format("the server has no database {}. Correct the URL", database));
}

// This follows the steps with which capture begins, on the host that it would choose.
std::string foresee_gap(const SourceOptions& options, const StreamPosition& at) {
  const HostConnection chosen = choose_host(options, at.numbering.log, {});
  mysql::Connection& source = *chosen.connection;
  const auto connect = [&] { return connect_for_inquiries(options, chosen.host, {}); };
  const bool is_same_log = log_identity(source) == at.numbering.log;
  std::string gap = is_same_log ? OriginNotes(options.folder).fork() : find_missing_history(source, at);
  if (gap.empty() && is_same_log) gap = find_rewritten_log(source, at, connect);
  return gap.empty() ? find_purged_log(connect(), at) : gap;
}

void check_continuity(const mysql::Connection& source, const SourceOptions& options, const std::string& stream,
                      SourceFindings& findings) {
  const std::optional<StreamEnd> end = read_stream_end(options.folder, stream);
  if (!end) return;
  if (!end->source_identity.empty() && end->source_identity != source_identity(source)) {
    findings.obstacles.push_back(fmt::format("the source: {}", another_database_error(options.folder).what()));
    return;
  }
  if (OriginNotes(options.folder).is_torn_down()) return;
  const std::string gap = foresee_gap(options, StreamPosition::read(end->position));
  if (gap.empty()) return;
  // An origin that runs may have moved past the end that was read here.
  const std::optional<StreamEnd> later = read_stream_end(options.folder, stream);
  if (!later || later->position != end->position) return;
  findings.obstacles.push_back(fmt::format("the source: {}", gap_error(options.name, gap).what()));
}

void check_engines(mysql::Connection& source, const Privileges& has, const Shape& captured, SourceFindings& findings) {
  std::vector<std::string> names;
  for (const auto& [id, view] : captured.tables) {
    if (mysql::decode_native_table(view->definition->native).engine == "innodb") continue;
    names.push_back(view->table().name.text());
  }
  if (names.empty()) return;
  const std::string fact = "these tables are not InnoDB's, so their writers wait while a load or an audit reads them: ";
  if (has.locks_tables || !has.selects) {
    findings.advice.push_back(fact + some_of(names));
  } else {
    findings.obstacles.push_back(
        fmt::format("{}{}. That takes a privilege: {}", fact, some_of(names), grant_on_tables(source, "LOCK TABLES")));
  }
}

// The server may take texts for equal that `follow` tells apart, and an audit goes by the same rule as `follow`.
void advise_on_text_keys(const Shape& shape, const std::string& sink, SourceFindings& findings) {
  for (const auto& [id, view] : shape.tables) {
    const auto is_collated = [](const Field& field) { return field.column->order == TextOrder::Collated; };
    if (!view->follow || std::ranges::none_of(view->follow->key, is_collated)) continue;
    findings.advice.push_back(
        fmt::format("for {}: {} follows a key of text, and a row is kept only if it spells that key exactly as its "
                    "parent does, in the same case",
                    sink, view->table().name.text()));
  }
}

}  // namespace

SourceFindings check_source(const SourceOptions& options, const Topology& topology) {
  const NodeSpec& origin = topology.node(options.name);
  AdminConnection admin(options.url);
  mysql::Connection& source = admin.source;
  SourceFindings findings;
  refuse_unsupported(topology, origin, findings);
  const Privileges privileges = try_privileges(admin);
  check_privileges(source, privileges, origin.rules, findings);
  if (privileges.selects) check_database(source, findings);
  if (privileges.sees_log_position) {
    add_all(findings.obstacles, log_obstacles(source, source.url().database));
    add_all(findings.advice, log_advice(source));
  }
  if (!findings.obstacles.empty()) return findings;
  check_continuity(source, options, origin.stream(), findings);
  const Catalog& catalog = findings.catalog.emplace(read_source_catalog(source, admin.dialect()));
  check_rules(catalog, topology, options.name, findings);
  for (const std::string& sink : topology.sinks_of(origin.stream())) {
    advise_on_text_keys(project(catalog, origin.rules, topology.node(sink).rules), sink, findings);
  }
  check_engines(source, privileges, project(catalog, origin.rules, {}), findings);
  add_all(findings.advice, catalog_advice(catalog));
  return findings;
}

}  // namespace fanlog::mysql_source
