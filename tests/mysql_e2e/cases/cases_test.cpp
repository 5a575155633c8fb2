// The SQL files of tests/cases/mysql, each through a tree into three kinds of target. `-c NAME` runs one of them.
#include <catch2/catch.hpp>

#include "tests/e2e/rig/sql_case.h"
#include "tests/harness/mysql/compare_mysql.h"
#include "tests/harness/paths.h"
#include "tests/harness/tree.h"

namespace fanlog::test {
namespace {

enum class Way : uint8_t { Streamed, Loaded, WithOriginDown };

// What follows `-- LABEL: ` in a case's head, or nothing.
std::string note_of(const SqlCase& sql, const std::string& label) {
  const std::string text = contents_of(source_dir() / "tests/cases/mysql" / (sql.name + ".sql"));
  const size_t line = text.find("\n-- " + label + ": ");
  if (line == std::string::npos) return "";
  const size_t start = text.find(": ", line) + 2;
  return text.substr(start, text.find('\n', start) - start);
}

void run_case(const SqlCase& sql, Way way) {
  const MysqlDatabase source = MysqlServer::shared().create_database();
  const MysqlDatabase my = MysqlServer::second().create_database();
  const Database pg = PostgresServer::shared().create_database();
  Tree tree;
  const SqliteFile lite(tree.folder() / "lite.db");
  tree.add_origin("hq", source.url());
  tree.add_sink("my", "hq", my.url());
  tree.add_sink("pg", "hq", pg.url());
  tree.add_sink("lite", "hq", lite.url());
  const std::string halt = note_of(sql, "PostgreSQL halts");
  const Tree::Words sinks = halt.empty() ? Tree::Words() : Tree::Words{"my", "lite"};

  source.run_script(sql.setup);
  if (way != Way::Loaded) {
    tree.start();
    tree.wait(sinks);
  }
  if (way == Way::WithOriginDown) tree.stop("hq");
  source.run_script(sql.changes);
  tree.start();
  tree.wait(sinks);

  REQUIRE(difference(source, my) == "");
  REQUIRE(difference(source, lite) == "");
  if (halt.empty()) {
    REQUIRE(difference(source, pg) == "");
  } else {
    REQUIRE_THAT(tree.await_error("pg", halt), Catch::Contains("unfit"));
  }
  // An audit reads the source as a load does, so it also shows that the log and a load give the same text.
  if (way == Way::Streamed) tree.run(halt.empty() ? Tree::Words{"compare"} : Tree::Words{"compare", "my", "lite"});
}

void run_mysql_cases(Way way) {
  for (const SqlCase& sql : read_cases({"mysql"})) {
    const std::string only = note_of(sql, "only");
    if (!only.empty() && only != (is_mariadb() ? "mariadb" : "mysql")) continue;
    DYNAMIC_SECTION(sql.name) { run_case(sql, way); }
  }
}

}  // namespace

TEST_CASE("MySQL cases streamed", "[cases][sample]") { run_mysql_cases(Way::Streamed); }
TEST_CASE("MySQL cases loaded", "[cases][slow]") { run_mysql_cases(Way::Loaded); }
TEST_CASE("MySQL cases with the origin down", "[cases][slow]") { run_mysql_cases(Way::WithOriginDown); }

}  // namespace fanlog::test
