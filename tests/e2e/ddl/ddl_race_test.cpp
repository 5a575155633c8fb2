// DDL beside open transactions, old snapshots and concurrent writes.

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

TEST_CASE_METHOD(SmallTree, "a row written before its type or a name in it changes arrives in the new spelling",
                 "[source]") {
  tree.node("hq").settings = GENERATE("", "ddl = \"poll\"");
  INFO(tree.node("hq").settings);
  start_with(R"(
    CREATE TYPE state AS ENUM ('new', 'paid'); CREATE TYPE pair AS (a int, b int); CREATE TABLE named (n int);
    CREATE TABLE labelled (v state); CREATE TABLE paired (v pair[]); CREATE TABLE naming (v regclass))");
  const std::vector<std::pair<std::string, std::string>> races = {
      {"INSERT INTO labelled VALUES ('new')",
       "ALTER TYPE state RENAME VALUE 'new' TO 'old'; ALTER TYPE state ADD VALUE 'new'"},
      {"INSERT INTO paired VALUES (ARRAY[(1, 2)::pair])", "ALTER TYPE pair DROP ATTRIBUTE a, ADD ATTRIBUTE c int"},
      {"INSERT INTO naming VALUES ('named')", "ALTER TABLE named RENAME TO renamed; CREATE TABLE named (m int)"}};
  std::vector<Session> writers;
  for (const auto& [write, ddl] : races) {
    writers.emplace_back(source).sql("BEGIN; " + write);
    source.sql(ddl);
  }
  tree.wait();
  tree.stop("hq");
  tree.start();
  for (Session& writer : writers) writer.sql("COMMIT");
  tree.wait();
  CHECK(on_targets("SELECT v FROM labelled") == "old");
  CHECK(on_targets("SELECT v FROM paired") == R"x({"(2,)"})x");
  CHECK(pg.sql("TABLE naming") + ' ' + lite.sql("SELECT v FROM naming") == "renamed public.renamed");

  // With no writer open, a PostgreSQL target follows without a load.
  const std::string loaded = row_versions(pg, "labelled");
  source.sql("ALTER TYPE state RENAME VALUE 'old' TO 'older'");
  tree.wait();
  CHECK(on_targets("SELECT v FROM labelled") == "older");
  CHECK(row_versions(pg, "labelled") == loaded);
}

TEST_CASE_METHOD(SmallTree, "DDL under an old snapshot reaches tables that are younger than it", "[source]") {
  start_with("CREATE TABLE tree (k int, n int) PARTITION BY LIST (k)");
  Session migration(source);
  migration.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  source.sql(R"(
    CREATE TABLE price (id int PRIMARY KEY, amount int); INSERT INTO price VALUES (1, 5);
    CREATE TABLE leaf PARTITION OF tree DEFAULT; INSERT INTO tree VALUES (1, 1))");
  tree.wait();
  migration.sql(R"(
    ALTER TABLE price ALTER amount TYPE int USING amount * 100; ALTER TABLE tree ADD m int DEFAULT 3;
    INSERT INTO tree VALUES (2, 2, 2); COMMIT)");
  require_copies_equal();
  CHECK(on_targets("SELECT amount FROM price") == "500");
}

TEST_CASE_METHOD(SmallTree, "DDL under an old snapshot reaches a type that is younger than it", "[source]") {
  start_with("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
  Session migration(source);
  migration.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  source.sql("CREATE TYPE colour AS ENUM ('red', 'green'); ALTER TABLE item ADD c colour DEFAULT 'red'");
  migration.sql("ALTER TYPE colour RENAME VALUE 'red' TO 'pink'; INSERT INTO item VALUES (2, 'pink'); COMMIT");
  require_copies_equal();
  CHECK(on_targets("SELECT DISTINCT c FROM item") == "pink");
}

TEST_CASE_METHOD(SmallTree, "DDL under a snapshot that is older than the publication leaves an identity", "[source]") {
  source.sql("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
  source.sql("CREATE ROLE early_" + source.name() + " LOGIN");
  tree.add_origin("hq", source.url("early_" + source.name()));
  tree.save();
  source.sql(tree.run({"check", "--sql", "hq"}));
  Session migration(source);
  migration.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  start_with("");
  CHECK_NOTHROW(migration.sql("ALTER TABLE item DROP CONSTRAINT item_pkey; UPDATE item SET id = 2; COMMIT"));
  require_copies_equal();
}

TEST_CASE_METHOD(SmallTree, "a rewrite that the triggers were not told of is found", "[source]") {
  start_with("CREATE TABLE price (id int PRIMARY KEY, amount int); INSERT INTO price VALUES (1, 5)");
  source.sql(R"(
    BEGIN; ALTER EVENT TRIGGER _fanlog_command DISABLE; ALTER EVENT TRIGGER _fanlog_rewrite DISABLE;
    ALTER TABLE price ALTER amount TYPE int USING amount * 100;
    ALTER EVENT TRIGGER _fanlog_command ENABLE ALWAYS; ALTER EVENT TRIGGER _fanlog_rewrite ENABLE ALWAYS; COMMIT)");
  tree.wait();
  CHECK(on_targets("SELECT amount FROM price") == "500");
}

TEST_CASE_METHOD(SmallTree, "a table made beside the renaming of its type arrives", "[source]") {
  start_with("CREATE DOMAIN amount AS int");
  Session maker(source);
  maker.sql(R"(
    BEGIN; CREATE TABLE tree (k amount) PARTITION BY LIST (k); CREATE TABLE leaf PARTITION OF tree DEFAULT;
    INSERT INTO tree VALUES (1))");
  source.sql("ALTER DOMAIN amount RENAME TO quantity");
  maker.sql("COMMIT");
  REQUIRE_NOTHROW(require_copies_equal());
}

TEST_CASE_METHOD(SmallTree, "DDL under an old snapshot does not hide younger types from its transaction", "[source]") {
  start_with("CREATE TABLE note (id int PRIMARY KEY)");
  Session migration(source);
  migration.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  migration.sql("ALTER TABLE note ADD n int");
  source.sql("CREATE TYPE mood AS ENUM ('calm')");
  CHECK_NOTHROW(migration.sql("ALTER TYPE mood RENAME TO temper; COMMIT"));
  require_copies_equal();
}

TEST_CASE_METHOD(SmallTree, "a duplicate written during DROP INDEX CONCURRENTLY replaces no row", "[source]") {
  const std::string key = GENERATE("PRIMARY KEY", "");
  start_with(
      "CREATE TABLE member (id int " + key +
      ", mail text NOT NULL); CREATE UNIQUE INDEX one_mail ON member (mail); INSERT INTO member VALUES (1, 'a')");
  const auto await_index = [&](const std::string& column) {
    eventually(
        [&] {
          return source.sql("SELECT " + column + " FROM pg_index WHERE indexrelid = 'one_mail'::regclass") == "f";
        },
        "the index to lose " + column);
  };
  // The statement waits for one reader after each of its steps.
  Session first(source);
  Session second(source);
  first.sql("BEGIN; TABLE member");
  const Process drop({.words = {postgres_program("psql"), "-Xc", "DROP INDEX CONCURRENTLY one_mail", source.url()}});
  await_index("indisvalid");
  eventually(
      [&] { return source.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'virtualxid' AND NOT granted") == "1"; },
      "the wait");
  second.sql("BEGIN; TABLE member");
  first.sql("COMMIT");
  await_index("indisready");
  source.sql("INSERT INTO member VALUES (2, 'a')");
  second.sql("COMMIT");
  REQUIRE(drop.wait().status == 0);
  require_copies_equal();
  CHECK(on_targets("SELECT count(*) FROM member") == "2");
}

TEST_CASE_METHOD(SmallTree, "widening a column loads nothing, unless USING changes its values", "[source]") {
  start_with("CREATE TABLE item (id int PRIMARY KEY, n smallint, m int); INSERT INTO item VALUES (1, 2, 3)");
  const auto loads = [&] {
    size_t count = 0;
    const std::string log = contents_of(tree.log_of("hq"));
    for (size_t at = log.find("loading "); at != std::string::npos; at = log.find("loading ", at + 1)) ++count;
    return count;
  };
  const size_t first_loads = loads();
  source.sql(R"(
    ALTER TABLE item ALTER id TYPE bigint; ALTER TABLE item ALTER COLUMN "n" TYPE integer USING "n"::integer;
    INSERT INTO item VALUES (5000000000, 70000, 0))");
  require_copies_equal();
  CHECK(loads() == first_loads);
  source.sql("DO $$ BEGIN EXECUTE 'ALTER TABLE item ALTER m TYPE bigint US' || 'ING m * 10'; END $$");
  require_copies_equal();
  CHECK(on_targets("SELECT m FROM item WHERE id = 1") == "30");
  source.sql(
      R"(ALTER TABLE item ADD "N" int DEFAULT 9; ALTER TABLE item ALTER "n" TYPE bigint USING "N"::bigint; ALTER TABLE item DROP "N")");
  tree.wait({"pg"});
  CHECK(pg.sql("SELECT n FROM item WHERE id = 1") == "9");
}

}  // namespace
}  // namespace fanlog::test
