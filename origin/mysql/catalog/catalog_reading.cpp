#include "origin/mysql/catalog/catalog_reading.h"

#include <algorithm>

#include "origin/mysql/catalog/definitions.h"
#include "origin/mysql/ddl/create_table.h"
#include "support/mysql/connection.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

constexpr size_t kTablesInRoundTrip = 100;
constexpr uint32_t kFirstMariadbWithSharedCollations = 101000;

std::string scope_condition(const NameScope& scope, std::string_view column) {
  if (!scope.database.empty())
    return fmt::format("{} = {}", column, mysql::quote_text(scope.stored({scope.database, ""}).schema));
  return fmt::format("{} NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')", column);
}

void take_shown(const TableName& name, const mysql::Result& result, const ServerFacts& server, TableReading& reading) {
  try {
    reading.shown.push_back({name, parse_shown_table(result.string(0, 1), name, server)});
  } catch (const Error& error) {
    reading.refused.emplace_back(name, error.what());
  }
}

void take_refusal(const TableName& name, const mysql::SqlError& error, TableReading& reading) {
  // The origin is not given this privilege, and the server asks for it only of a view.
  const bool is_view =
      error.number() == mysql::code::kTableDenied && error.cause().find("SHOW VIEW") != std::string_view::npos;
  if (is_view || error.number() == mysql::code::kNoSuchTable || error.number() == mysql::code::kNoSuchDatabase) {
    reading.shown.push_back({name, std::nullopt});
  } else if (error.is_about_lock()) {
    reading.locked.push_back(name);
  } else {
    reading.refused.emplace_back(name, error.cause());
  }
}

}  // namespace

ServerFacts read_server_facts(mysql::Connection& connection) {
  ServerFacts server{.is_mariadb = connection.is_mariadb(),
                     .version = static_cast<uint32_t>(connection.server_version())};
  const bool shares_collations = server.is_mariadb && server.version >= kFirstMariadbWithSharedCollations;
  const std::vector<mysql::Result> results = connection.execute_each(fmt::format(
      "SELECT @@lower_case_table_names, @@global.default_storage_engine, @@global.explicit_defaults_for_timestamp, "
      "@@system_time_zone; SHOW GLOBAL VARIABLES LIKE 'innodb_native_foreign_keys'; "
      "SELECT character_set_name, default_collate_name, maxlen FROM information_schema.character_sets; "
      "SELECT id, {} WHERE id IS NOT NULL",
      shares_collations ? "full_collation_name FROM information_schema.collation_character_set_applicability"
                        : "collation_name FROM information_schema.collations"));
  server.lower_case_names = static_cast<int>(results.at(0).integer(0, 0));
  server.default_engine = ascii::lower(results[0].text(0, 1));
  server.has_explicit_timestamp_defaults = results[0].boolean(0, 2);
  server.is_system_zone_utc = results[0].text(0, 3) == "UTC";
  server.logs_cascades = results.at(1).rows() > 0 && !results[1].boolean(0, 1);
  for (int row = 0; row < results.at(2).rows(); ++row) {
    server.charsets[modern_name(results[2].string(row, 0))] = {modern_name(results[2].string(row, 1)),
                                                               static_cast<uint32_t>(results[2].integer(row, 2))};
  }
  for (int row = 0; row < results.at(3).rows(); ++row) {
    server.collations[static_cast<uint32_t>(results[3].integer(row, 0))] = modern_name(results[3].string(row, 1));
  }
  return server;
}

void prepare_for_catalog(mysql::Connection& connection) {
  connection.execute(
      "SET SESSION sql_quote_show_create = 1, lock_wait_timeout = 1 /*!80000 , information_schema_stats_expiry = 0 */ "
      "/*!80030 , show_gipk_in_create_table_and_information_schema = 1 */");
}

Listing list_tables(mysql::Connection& connection, const NameScope& scope) {
  const std::vector<mysql::Result> results = connection.execute_each(
      fmt::format("SELECT schema_name, default_collation_name FROM information_schema.schemata WHERE {}; "
                  "SELECT table_schema, table_name FROM information_schema.tables WHERE {}",
                  scope_condition(scope, "schema_name"), scope_condition(scope, "table_schema")));
  Listing listing;
  for (int row = 0; row < results.at(0).rows(); ++row) {
    const std::string name = results[0].string(row, 0);
    if (scope.covers({name, ""})) listing.databases[name] = modern_name(results[0].string(row, 1));
  }
  for (int row = 0; row < results.at(1).rows(); ++row) {
    const TableName name{results[1].string(row, 0), results[1].string(row, 1)};
    if (scope.covers(name)) listing.tables.emplace(scope.key(name), name);
  }
  return listing;
}

TableReading show_tables(mysql::Connection& connection, const std::vector<TableName>& names,
                         const ServerFacts& server) {
  TableReading reading;
  for (size_t next = 0; next < names.size();) {
    std::string sql;
    for (size_t i = next; i < std::min(names.size(), next + kTablesInRoundTrip); ++i) {
      sql += fmt::format("{}SHOW CREATE TABLE {}", i == next ? "" : "; ",
                         mysql::quote_name(names[i].schema, names[i].name));
    }
    std::vector<mysql::Result> results;
    std::optional<mysql::SqlError> refusal;
    try {
      connection.send(sql);
      connection.receive(results);
    } catch (const mysql::SqlError& error) {
      refusal = error;
    }
    for (const mysql::Result& result : results) take_shown(names.at(next++), result, server, reading);
    if (refusal) take_refusal(names.at(next++), *refusal, reading);
  }
  return reading;
}

Catalog read_source_catalog(mysql::Connection& connection, const SourceDialect& dialect) {
  const ServerFacts server = read_server_facts(connection);
  SchemaEdit edit({}, {dialect.default_schema, server.lower_case_names}, 0);
  prepare_for_catalog(connection);
  std::vector<TableName> names;
  for (const auto& [key, name] : list_tables(connection, edit.scope()).tables) names.push_back(name);
  TableReading reading = show_tables(connection, names, server);
  if (!reading.locked.empty()) throw Unavailable("DDL has locked table {}", reading.locked.front().text());
  reconcile(std::move(reading.shown), edit);
  Catalog catalog;
  catalog.apply(catalog_change_of(edit, catalog, dialect, server));
  return catalog;
}

}  // namespace fanlog::mysql_source
