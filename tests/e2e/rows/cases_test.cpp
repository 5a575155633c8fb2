// The SQL files of tests/cases, each through a tree into both kinds of target. `-c NAME` runs one of them.
#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/sql_case.h"

namespace fanlog::test {
namespace {

using Way = void (*)(SmallTree&, const SqlCase&);

void streamed(SmallTree& small, const SqlCase& sql) {
  small.start_with(sql.setup);
  small.source.sql(sql.changes);
}

void loaded(SmallTree& small, const SqlCase& sql) {
  small.source.sql(sql.setup);
  small.source.sql(sql.changes);
  small.tree.start();
}

// The SQLite sink comes later, as a read that it shared would be in text.
void loaded_in_binary(SmallTree& small, const SqlCase& sql) {
  small.tree.remove("lite");
  loaded(small, sql);
  small.tree.wait();
  small.tree.add_sink("lite", "hub", small.lite.url());
  small.tree.activate();
  small.tree.start();
}

void with_origin_down(SmallTree& small, const SqlCase& sql) {
  small.start_with(sql.setup);
  small.tree.stop("hq");
  small.source.sql(sql.changes);
  small.tree.launch("hq");
}

void with_sinks_down(SmallTree& small, const SqlCase& sql) {
  small.start_with(sql.setup);
  small.tree.stop("pg");
  small.tree.stop("lite");
  small.source.sql(sql.changes);
  small.tree.start();
}

// The audit reads each stored value back, and accepts none but the one that the source's text would be stored as.
void audit_native_sink(SmallTree& small, const SqlCase& sql, Way way) {
  small.tree.add_sink("native", "hub", small.sqlite_file("native").url()).settings =
      "sqlite_types = 'native'\n" + sql.native_rules;
  way(small, sql);
  small.tree.wait({"native"}, std::chrono::seconds(20));
  REQUIRE_THAT(small.tree.run({"compare", "native"}), Catch::Contains("native: equal"));
  REQUIRE(small.sqlite_file("native").sql("PRAGMA integrity_check") == "ok");
}

void streamed_natively_too(SmallTree& small, const SqlCase& sql) { audit_native_sink(small, sql, streamed); }
void loaded_natively_too(SmallTree& small, const SqlCase& sql) { audit_native_sink(small, sql, loaded); }

void run_cases(const std::vector<std::string>& folders, Way way,
               std::chrono::seconds timeout = std::chrono::seconds(20)) {
  static const int version = std::stoi(PostgresServer::shared().admin().sql("SHOW server_version"));
  for (const SqlCase& sql : read_cases(folders)) {
    if (sql.version > version) continue;
    DYNAMIC_SECTION(sql.name) {
      SmallTree small(PostgresServer::shared(), target_server(), sql.encoding);
      way(small, sql);
      small.tree.wait({}, timeout);
      const std::string on_postgres = difference(small.source, small.pg, sql.rows_only);
      const std::string on_sqlite = difference(small.source, small.lite);
      INFO("PostgreSQL: " << on_postgres << "\nSQLite: " << on_sqlite);
      REQUIRE((on_postgres.empty() && on_sqlite.empty()));
    }
  }
}

TEST_CASE("row cases streamed", "[rows]") { run_cases({"rows"}, streamed_natively_too); }
TEST_CASE("row cases loaded", "[rows]") { run_cases({"rows"}, loaded); }
TEST_CASE("scheme cases streamed", "[scheme]") { run_cases({"scheme"}, streamed); }
TEST_CASE("scheme cases loaded", "[scheme]") { run_cases({"scheme"}, loaded); }

TEST_CASE("field cases streamed", "[rows][field]") { run_cases({"field"}, streamed); }
TEST_CASE("field cases on PostgreSQL 18", "[.][pg18]") { run_cases({"field"}, streamed); }
TEST_CASE("field cases loaded", "[rows][field][slow]") { run_cases({"field"}, loaded); }

TEST_CASE("cases loaded in binary", "[rows][field][slow]") { run_cases({"rows", "field"}, loaded_in_binary); }

TEST_CASE("scheme cases with native types", "[scheme][slow]") { run_cases({"scheme"}, streamed_natively_too); }
TEST_CASE("cases loaded with native types", "[rows][scheme][slow]") {
  run_cases({"rows", "scheme"}, loaded_natively_too);
}

TEST_CASE("cases with the origin down", "[rows][scheme][slow]") { run_cases({"rows", "scheme"}, with_origin_down); }
TEST_CASE("cases with the sinks down", "[scheme][slow]") { run_cases({"scheme"}, with_sinks_down); }
TEST_CASE("large cases streamed", "[large][slow]") { run_cases({"large"}, streamed, std::chrono::minutes(3)); }
TEST_CASE("large cases loaded", "[large][slow]") { run_cases({"large"}, loaded, std::chrono::minutes(3)); }

}  // namespace
}  // namespace fanlog::test
