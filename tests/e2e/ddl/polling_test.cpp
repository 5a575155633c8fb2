// Capture without event triggers, under a role that is no superuser.

#include <catch2/catch.hpp>

#include "support/error.h"
#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

struct Polled : SmallTree {
  Polled() {
    source.sql("CREATE ROLE " + owner + " LOGIN REPLICATION; ALTER DATABASE " + source.name() + " OWNER TO " + owner);
    tree.add_origin("hq", source.url(owner));
  }

  std::string as_owner(const std::string& sql) const { return "SET ROLE " + owner + "; " + sql; }

  std::string owner = "owner_" + source.name();
};

TEST_CASE_METHOD(Polled, "everyday DDL keeps its order among the rows, with no load", "[source]") {
  source.sql(as_owner(R"(
    CREATE TYPE mood AS ENUM ('calm');
    CREATE TABLE item (id int PRIMARY KEY, n int NOT NULL CHECK (n < 10), code text UNIQUE, m mood, spare int);
    CREATE TABLE tree (k int PRIMARY KEY) PARTITION BY LIST (k); CREATE TABLE leaf PARTITION OF tree DEFAULT;
    INSERT INTO item VALUES (0, 0, 'a'); INSERT INTO tree VALUES (0))"));
  tree.save();
  CHECK_THAT(tree.run({"check"}), Contains("polling"));
  start_with("");
  CHECK(source.sql("SELECT count(*) FROM pg_event_trigger") == "0");
  const std::string loaded = row_versions(pg, "item") + row_versions(pg, "leaf");

  // With the origin stopped, each row meets a catalog that is several statements ahead of it.
  const bool is_behind = GENERATE(false, true);
  for (
      const char* script : {
          R"(ALTER TABLE item ADD a int DEFAULT 7; INSERT INTO item (id, n) VALUES (1, 1);
              ALTER TABLE item ADD b text; INSERT INTO item (id, n, b) VALUES (2, 2, 'b');
              ALTER TABLE tree ADD v int DEFAULT 1; INSERT INTO tree VALUES (1, 2))",
          R"(ALTER TABLE item DROP CONSTRAINT item_n_check, DROP CONSTRAINT item_code_key, ALTER n DROP NOT NULL;
              INSERT INTO item (id, n, code) VALUES (3, 50, 'a'), (4, NULL, 'a'); DELETE FROM item WHERE id > 2;
              ALTER TABLE item ADD CHECK (n < 10), ADD UNIQUE (code), ALTER n SET NOT NULL)",
          R"(ALTER TYPE mood ADD VALUE 'glad'; INSERT INTO item (id, n, m) VALUES (5, 5, 'glad'); ALTER TYPE mood ADD VALUE 'cross';
              INSERT INTO item (id, n, m) VALUES (6, 6, 'cross'))",
          R"(REINDEX TABLE CONCURRENTLY item; UPDATE item SET spare = 1 WHERE id = 1; ALTER TABLE item DROP spare; UPDATE item SET a = 8 WHERE id = 1)",
          R"(UPDATE item SET a = 9 WHERE id = 2; ALTER TABLE item RENAME a TO c; UPDATE item SET c = 10 WHERE id = 2)"}) {
    INFO(script);
    if (is_behind) tree.stop("hq");
    source.sql(as_owner(script));
    tree.start();
    require_copies_equal();
  }
  CHECK(row_versions(pg, "item", "id = 0") + row_versions(pg, "leaf", "k = 0") == loaded);
}

TEST_CASE_METHOD(Polled, "DDL that leaves doubt has the table loaded", "[source]") {
  start_with(as_owner(R"(
    CREATE TABLE scaled (id int PRIMARY KEY, n int); CREATE TABLE swapped (id int PRIMARY KEY, n int);
    CREATE TABLE retyped (id int PRIMARY KEY, n int); CREATE TABLE unkeyed (id int PRIMARY KEY);
    INSERT INTO scaled VALUES (1, 1); INSERT INTO swapped VALUES (1, 1); INSERT INTO unkeyed VALUES (1))"));
  tree.stop("hq");
  source.sql(as_owner(R"(
    ALTER TABLE scaled ALTER n TYPE int USING n * 100;
    ALTER TABLE swapped DROP n, ADD n int; INSERT INTO swapped VALUES (2, 2);
    ALTER TABLE retyped ALTER n TYPE text; INSERT INTO retyped VALUES (1, 'x');
    ALTER TABLE unkeyed DROP CONSTRAINT unkeyed_pkey; INSERT INTO unkeyed VALUES (1);
    CREATE TABLE fresh (n int); INSERT INTO fresh VALUES (1); UPDATE fresh SET n = 2)"));
  tree.start();
  require_copies_equal();
  source.sql(as_owner("UPDATE fresh SET n = 3; UPDATE unkeyed SET id = 2"));
  require_copies_equal();

  tree.stop("hq");
  CHECK(tree.run({"teardown", "hq"}).find("psql") == std::string::npos);
  CHECK(source.sql("SELECT to_regnamespace('fanlog') IS NULL, count(*) FROM pg_class WHERE relreplident = 'f'") ==
        "t|0");
}

TEST_CASE_METHOD(Polled, "DDL that is undone before the origin looks leaves no wrong row", "[source]") {
  start_with(as_owner(R"(
    CREATE TYPE mood AS ENUM ('calm', 'cross'); CREATE TABLE moody (m mood[]);
    CREATE TABLE tree (k int PRIMARY KEY) PARTITION BY LIST (k); CREATE TABLE leaf PARTITION OF tree FOR VALUES IN (1);
    CREATE TABLE twice (id int PRIMARY KEY, code int NOT NULL); CREATE UNIQUE INDEX by_code ON twice (code);
    INSERT INTO twice VALUES (1, 1))"));
  tree.stop("hq");
  source.sql(as_owner(R"(
    ALTER TYPE mood RENAME VALUE 'cross' TO 'other'; ALTER TYPE mood RENAME VALUE 'calm' TO 'cross';
    INSERT INTO moody VALUES ('{cross}');
    ALTER TYPE mood RENAME VALUE 'cross' TO 'calm'; ALTER TYPE mood RENAME VALUE 'other' TO 'cross';
    ALTER TABLE tree DETACH PARTITION leaf; INSERT INTO leaf VALUES (2); UPDATE leaf SET k = 1;
    ALTER TABLE tree ATTACH PARTITION leaf FOR VALUES IN (1);
    ALTER TABLE twice REPLICA IDENTITY USING INDEX by_code; UPDATE twice SET id = 2;
    ALTER TABLE twice REPLICA IDENTITY DEFAULT)"));
  tree.start();
  require_copies_equal();
  CHECK(on_targets("SELECT m FROM moody") == "{calm}");
}

TEST_CASE_METHOD(Polled, "a row does not overtake its label, its column's type or its ancestor's bound", "[source]") {
  start_with(as_owner(R"(
    CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE moody (id int PRIMARY KEY, m mood);
    CREATE TABLE short (id int PRIMARY KEY, s varchar(1));
    CREATE TABLE tree (k int, j int) PARTITION BY LIST (k);
    CREATE TABLE branch PARTITION OF tree FOR VALUES IN (1) PARTITION BY LIST (j);
    CREATE TABLE leaf PARTITION OF branch FOR VALUES IN (1))"));
  source.sql(as_owner("ALTER TYPE mood ADD VALUE 'glad'; INSERT INTO moody VALUES (1, 'glad')"));
  require_copies_equal();
  tree.stop("hq");
  source.sql(as_owner(R"(
    ALTER TYPE mood ADD VALUE 'cross';
    BEGIN; INSERT INTO leaf VALUES (1, 1); INSERT INTO moody VALUES (2, 'cross'); COMMIT;
    ALTER TABLE short ALTER s TYPE text; INSERT INTO short VALUES (1, 'long'); ALTER TABLE short DROP s;
    ALTER TABLE tree DETACH PARTITION branch; ALTER TABLE tree ATTACH PARTITION branch FOR VALUES IN (1, 2);
    INSERT INTO tree VALUES (2, 1))"));
  tree.start();
  REQUIRE_NOTHROW(require_copies_equal());
}

TEST_CASE_METHOD(Polled, "a row does not overtake the function that its table's check calls", "[source]") {
  const auto limit = [&](int most) {
    return as_owner(fmt::format("CREATE OR REPLACE FUNCTION fits(int) RETURNS bool IMMUTABLE RETURN $1 <= {};", most));
  };
  start_with(limit(1) + "CREATE TABLE item (n int PRIMARY KEY CHECK (fits(n)))");
  source.sql("INSERT INTO item VALUES (1);" + limit(2) + "INSERT INTO item VALUES (2)");
  REQUIRE_NOTHROW(require_copies_equal());
}

TEST_CASE_METHOD(Polled, "a table of another owner is named, and the administrator's script brings triggers",
                 "[source]") {
  source.sql("CREATE TABLE theirs (n int); GRANT SELECT ON theirs TO PUBLIC; INSERT INTO theirs VALUES (1)");
  source.sql(as_owner("CREATE TABLE ours (n int); INSERT INTO ours VALUES (1)"));
  tree.start();
  CHECK_THAT(tree.call({"check"}).said(), Contains("public.theirs cannot be published"));
  eventually([&] { return pg.sql("SELECT to_regclass('ours')") == "ours" && pg.sql("TABLE ours") == "1"; },
             "the other table");
  CHECK(tree.call({"wait", "--timeout", "1s"}).status != 0);
  source.sql("UPDATE theirs SET n = 2");

  source.sql(tree.run({"check", "--sql", "hq"}));
  require_copies_equal();
  source.sql(
      "CREATE TABLE later (n int); INSERT INTO later VALUES (1); UPDATE later SET n = 2; UPDATE theirs SET n = 3");
  require_copies_equal();
  CHECK(source.sql("SELECT count(*) FROM pg_event_trigger") == "3");
}

TEST_CASE_METHOD(Polled, "a table that passes to another owner and loses its key is let go, and named", "[source]") {
  start_with(as_owner("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)"));
  source.sql("ALTER TABLE item OWNER TO postgres, DROP CONSTRAINT item_pkey");
  tree.await_error("pg", "public.item cannot be published");
  CHECK_NOTHROW(source.sql("UPDATE item SET id = 2"));
}

TEST_CASE_METHOD(Polled, "an origin that must have triggers does not poll", "[source]") {
  tree.node("hq").settings = "ddl = \"triggers\"";
  tree.start();
  CHECK_THAT(tree.await_error("hq", "event triggers"), Contains("check --sql hq"));
}

}  // namespace
}  // namespace fanlog::test
