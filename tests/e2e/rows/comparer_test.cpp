// Every other test trusts the comparers, so they are shown to notice each kind of difference.
#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

TEST_CASE("the PostgreSQL comparer notices differences", "[comparers]") {
  const std::string change = GENERATE(
      "UPDATE t SET n = 1.00", "UPDATE t SET body = body || 'x'", "UPDATE t SET n = NULL", "INSERT INTO t TABLE t",
      "ALTER TABLE t ALTER n SET DEFAULT 1", "CREATE INDEX ON t (n)", "ALTER TABLE t ADD CHECK (n > 0)",
      "ALTER TYPE e ADD VALUE 'b'", "CREATE TABLE more ()", "CREATE VIEW v AS SELECT 1");
  CAPTURE(change);
  const ScratchDatabase source(PostgresServer::shared());
  const ScratchDatabase target(target_server());
  const std::string setup = "CREATE TYPE e AS ENUM ('a'); CREATE TABLE t AS SELECT 1.0 AS n, repeat('b', 5000) AS body";
  source.sql(setup);
  target.sql(setup + "; CREATE SCHEMA fanlog CREATE TABLE notes ()");
  REQUIRE_NOTHROW(require_equal(source, target));
  target.sql(change);
  REQUIRE_FALSE(difference(source, target).empty());
}

TEST_CASE("the SQLite comparer notices differences", "[comparers]") {
  const ScratchDatabase source(PostgresServer::shared());
  source.sql(R"(CREATE SCHEMA s; CREATE DOMAIN raw AS bytea;
    CREATE TABLE s.t AS SELECT 1 AS i, true AS b, 0.1::float8 AS f, 1.50 AS n, '\x00ff'::raw AS r, '' AS e)");
  for (const char* change :
       {"UPDATE s_t SET i = '1'", "UPDATE s_t SET f = 0.10000000000000002", "UPDATE s_t SET n = 1.5",
        "UPDATE s_t SET r = x'00'", "UPDATE s_t SET e = NULL", "INSERT INTO s_t SELECT * FROM s_t",
        "ALTER TABLE s_t ADD more", "CREATE TABLE more (n)"}) {
    CAPTURE(change);
    const TempDir folder;
    const SqliteFile target(folder.path() / "copy.db");
    target.sql("CREATE TABLE s_t (i, b, f, n, r, e); INSERT INTO s_t VALUES (1, 1, 0.1, '1.50', x'00ff', '')");
    REQUIRE_NOTHROW(require_equal(source, target));
    target.sql(change);
    REQUIRE_FALSE(difference(source, target).empty());
  }
}

}  // namespace
}  // namespace fanlog::test
