#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/harness/paths.h"

namespace fanlog::test {
namespace {

constexpr const char* kSalesWithLines = R"(
  CREATE TABLE sale (id bigint PRIMARY KEY, store int);
  CREATE TABLE line (id int PRIMARY KEY, body text,
                     sale_id int REFERENCES sale ON UPDATE CASCADE ON DELETE CASCADE DEFERRABLE);
  ALTER TABLE line ALTER body SET STORAGE EXTERNAL;
  CREATE TABLE note (line_id int REFERENCES line ON UPDATE CASCADE ON DELETE CASCADE, words text);
  INSERT INTO sale VALUES (1, 7), (2, 8), (3, 7);
  INSERT INTO line VALUES (10, repeat('a', 9000), 1), (20, repeat('b', 9000), 2), (21, 'c', 2), (40, 'd', NULL);
  INSERT INTO note VALUES (10, 'x'), (20, 'y'), (20, 'y'), (40, 'z'))";

constexpr const char* kLinesFollowSales = R"(
table."public.sale".where = "store = 7"
table."public.line".follow = "public.sale"
table."public.note".follow = "public.line")";

struct FollowingShop : SmallTree {
  FollowingShop() { set_sink_rules(kLinesFollowSales); }

  void require_rows(const std::string& query, const std::string& condition) const {
    REQUIRE(on_targets(query + " ORDER BY 1, 2") == source.sql(query + " WHERE " + condition + " ORDER BY 1, 2"));
  }

  void require_joins(const std::string& stores = "store = 7", const std::string& more_columns = "") const {
    tree.wait();
    const std::string kept = "sale_id IN (SELECT id FROM sale WHERE " + stores + ")";
    require_rows("SELECT id, sale_id, length(body), substr(body, 1, 1)" + more_columns + " FROM line", kept);
    require_rows("SELECT line_id, words FROM note", "line_id IN (SELECT id FROM line WHERE " + kept + ")");
  }

  void change(const std::string& statements) const {
    CAPTURE(statements);
    source.sql(statements);
    require_joins();
  }

  // Line 10 is never written on the source, so only a load gives it another version on the target.
  std::string loaded_version() const { return row_versions(pg, "line", "id = 10"); }
};

TEST_CASE_METHOD(FollowingShop, "rows move with their parents, in the parent's transaction", "[rules][follow]") {
  start_with(kSalesWithLines);
  require_joins();
  REQUIRE(on_targets("SELECT id FROM line") == "10");
  REQUIRE(pg.sql("SELECT count(*) FROM pg_constraint WHERE contype = 'f'") == "0");
  const std::string loaded = loaded_version();

  change("UPDATE sale SET store = 7 WHERE id = 2");
  REQUIRE(
      pg.sql("SELECT count(DISTINCT xmin::text) FROM (SELECT xmin FROM sale WHERE id = 2 UNION ALL "
             "SELECT xmin FROM line WHERE sale_id = 2 UNION ALL SELECT xmin FROM note WHERE line_id = 20) written") ==
      "1");
  change("UPDATE sale SET store = 8 WHERE id = 2; UPDATE line SET sale_id = 3 WHERE id IN (20, 40)");
  change(
      "UPDATE sale SET id = 4 WHERE id = 3; UPDATE line SET id = 22 WHERE id = 20; "
      "UPDATE line SET sale_id = NULL WHERE id = 40");
  change(
      "BEGIN; SET CONSTRAINTS ALL DEFERRED; INSERT INTO line VALUES (50, 'e', 5); INSERT INTO note VALUES (50, 'n'); "
      "INSERT INTO sale VALUES (5, 7); COMMIT; DELETE FROM sale WHERE id = 4");
  // The source hands these transactions over while they are open.
  change(
      "BEGIN; UPDATE sale SET store = 7; INSERT INTO line SELECT n, repeat('f', 200), 1 FROM generate_series(100, "
      "20000) n; ROLLBACK; BEGIN; INSERT INTO line SELECT n, repeat('g', 200), 2 FROM generate_series(100, 20000) n; "
      "SAVEPOINT s; DELETE FROM line WHERE id % 2 = 1; ROLLBACK TO s; COMMIT");
  tree.kill("hq");
  source.sql("UPDATE sale SET store = 7 WHERE id = 2");
  tree.launch("hq");
  require_joins();
  REQUIRE(loaded_version() == loaded);

  change(
      "TRUNCATE sale CASCADE; INSERT INTO sale VALUES (2, 8); INSERT INTO line VALUES (1, 'h', 2); "
      "UPDATE sale SET store = 7");
  REQUIRE(on_targets("SELECT id FROM line") == "1");
}

TEST_CASE_METHOD(FollowingShop, "follow compares keys as the source does", "[rules][follow]") {
  set_sink_rules(R"(
table."public.sale".where = "store = 7"
table."public.line".follow = { table = "public.sale", columns = ["day", "code", "price"] })");
  start_with(R"(
    CREATE TABLE sale (id int PRIMARY KEY, store int, price numeric, code char(4), day timestamp, UNIQUE (price, code, day));
    CREATE TABLE line (id int PRIMARY KEY, returned int REFERENCES sale, day date, code varchar, price numeric(9, 3),
                       FOREIGN KEY (code, day, price) REFERENCES sale (code, day, price));
    INSERT INTO sale VALUES (1, 7, 100, 'a', '2030-01-01'), (2, 8, 1.50, 'a', '2030-01-01'), (3, 7, NULL, 'a', '2030-01-01');
    INSERT INTO line VALUES (1, 2, '2030-01-01', 'a ', 100), (2, 1, '2030-01-01', 'a', 1.5), (3, 1, '2030-01-01', 'a', NULL))");
  REQUIRE(on_targets("SELECT id FROM line") == "1");
  source.sql("UPDATE sale SET store = 15 - store");
  tree.wait();
  REQUIRE(on_targets("SELECT id FROM line") == "2");

  set_sink_rules(R"(table."public.line".follow = "public.sale")");
  tree.save();
  const Outcome refused = tree.call({"activate"});
  REQUIRE(refused.status != 0);
  REQUIRE_THAT(refused.said(), Catch::Contains("line_returned_fkey") && Catch::Contains("line_code_day_price_fkey"));
}

TEST_CASE_METHOD(FollowingShop, "follow holds through DDL", "[rules][follow]") {
  tree.node("hq").settings = fmt::format("ddl = '{}'", GENERATE("triggers", "poll"));
  start_with(kSalesWithLines);
  // The rewrite makes the source forget the value that the new column gave the rows.
  change("ALTER TABLE line ADD size int DEFAULT 5");
  change("VACUUM FULL line; ALTER TABLE sale RENAME store TO shop; ALTER TABLE sale RENAME shop TO store");
  source.sql("UPDATE sale SET store = 7");
  require_joins("store = 7", ", size");
  change("UPDATE sale SET store = 8 WHERE id = 2; ALTER TABLE line ALTER body TYPE text USING upper(body)");
  change("UPDATE sale SET store = 7");

  source.sql("ALTER TABLE line DROP CONSTRAINT line_sale_id_fkey");
  tree.await_error("pg", "it has no foreign key to public.sale");
  change("UPDATE sale SET store = 8 WHERE id = 1; ALTER TABLE line ADD FOREIGN KEY (sale_id) REFERENCES sale");

  source.sql(
      "ALTER TABLE sale RENAME TO purchase; ALTER TABLE line RENAME sale_id TO purchase_id; "
      "UPDATE purchase SET store = 15 - store");
  tree.wait();
  REQUIRE(on_targets("SELECT id, purchase_id FROM line") == "10|1");
}

TEST_CASE_METHOD(FollowingShop, "new partitions of followed tables need no load of the others", "[rules][follow]") {
  start_with(R"(
    CREATE TABLE sale (id int PRIMARY KEY, store int) PARTITION BY RANGE (id);
    CREATE TABLE sale_0 PARTITION OF sale FOR VALUES FROM (0) TO (10);
    CREATE TABLE line (id int PRIMARY KEY, body text, sale_id int REFERENCES sale) PARTITION BY RANGE (id);
    CREATE TABLE line_0 PARTITION OF line FOR VALUES FROM (0) TO (100);
    CREATE TABLE note (line_id int REFERENCES line, words text);
    INSERT INTO sale VALUES (1, 7); INSERT INTO line VALUES (10, 'a', 1); INSERT INTO note VALUES (10, 'x'))");
  const std::string loaded = loaded_version() + row_versions(pg, "note", "line_id = 10");
  const auto require_notes = [&](const std::string& words) {
    tree.wait();
    REQUIRE(on_targets("SELECT words FROM note ORDER BY 1") == words);
  };
  source.sql(R"(BEGIN;
    CREATE TABLE sale_1 (store int, id int NOT NULL);
    INSERT INTO sale_1 VALUES (7, 11), (8, 12);
    ALTER TABLE sale ATTACH PARTITION sale_1 FOR VALUES FROM (10) TO (20);
    CREATE TABLE line_1 PARTITION OF line FOR VALUES FROM (100) TO (200);
    INSERT INTO line VALUES (11, 'b', 11), (110, 'c', 11), (120, 'd', 12), (130, 'e', 1);
    INSERT INTO note VALUES (11, 'b'), (110, 'c'), (120, 'd'), (130, 'e');
    COMMIT)");
  require_notes("b\nc\ne\nx");
  source.sql(
      "UPDATE sale_1 SET store = 15 - store; DELETE FROM note WHERE line_id = 130; "
      "UPDATE line SET id = 30 WHERE id = 130; INSERT INTO note VALUES (30, 'f')");
  require_notes("d\nf\nx");
  REQUIRE(pg.sql("SELECT id FROM line ORDER BY 1") == "10\n30\n120");
  REQUIRE(loaded_version() + row_versions(pg, "note", "line_id = 10") == loaded);
}

TEST_CASE_METHOD(FollowingShop, "activate starts, changes and ends follow", "[rules][follow]") {
  set_sink_rules("");
  start_with(kSalesWithLines);
  set_sink_rules(kLinesFollowSales);
  tree.activate();
  require_joins();
  const std::string loaded = loaded_version();

  // Sinks that join and read other columns, or all rows, leave the first ones alone.
  tree.add_sink("second", "hub", sqlite_file("second").url()).settings =
      "table.'public.sale'.where = 'id = 2'\ntable.'public.line'.follow = 'public.sale'";
  tree.add_sink("whole", "hub", sqlite_file("whole").url());
  tree.activate();
  tree.start();
  require_joins();
  REQUIRE(sqlite_file("second").sql("SELECT id FROM line ORDER BY 1") == "20\n21");
  require_equal(source, sqlite_file("whole"));
  REQUIRE(loaded_version() == loaded);
  tree.run({"compare"});

  set_sink_rules("");
  tree.activate();
  require_copies_equal();
}

TEST_CASE_METHOD(FollowingShop, "an origin that loses its rows for follow reads them anew", "[rules][follow]") {
  start_with(kSalesWithLines);
  tree.stop("hq");
  std::filesystem::remove_all(GENERATE(true, false) ? tree.data_of("hq") / "follow" : tree.data_of("hq"));
  source.sql("UPDATE sale SET store = 15 - store");
  tree.launch("hq");
  require_joins();
  change("UPDATE sale SET store = 15 - store");
}

TEST_CASE_METHOD(FollowingShop, "follow goes on after a role swap", "[rules][follow]") {
  PostgresServer other_server;
  const Database successor = other_server.create_database();
  tree.add_sink("next", "hub", successor.url());
  // The successor numbers its columns differently.
  start_with(
      std::string(kSalesWithLines) +
      "; ALTER TABLE line ADD gone int, ADD other int; ALTER TABLE line DROP gone; "
      "UPDATE line SET other = sale_id; ALTER TABLE line DROP sale_id; ALTER TABLE line RENAME other TO sale_id; "
      "ALTER TABLE line ADD FOREIGN KEY (sale_id) REFERENCES sale");
  tree.run({"promote", "next"});
  successor.sql("UPDATE sale SET store = 15 - store");
  tree.wait({"pg", "lite"});
  REQUIRE(on_targets("SELECT id FROM line ORDER BY 1") == "20\n21");
  successor.sql("UPDATE sale SET store = 15 - store");
  tree.wait({"pg", "lite"});
  REQUIRE(on_targets("SELECT line_id, words FROM note") == "10|x");
}

TEST_CASE_METHOD(FollowingShop, "audits compare following tables with the source", "[rules][follow]") {
  start_with(kSalesWithLines);
  tree.run({"compare"});
  pg.sql("DELETE FROM line; INSERT INTO line VALUES (20, 'stranger', 2)");
  REQUIRE_THAT(tree.call({"compare", "pg"}).said(), Catch::Contains("public.line: 0 changed, 1 missing, 1 only"));
  tree.run({"compare", "pg", "--repair"});
  require_joins();

  // An older copy of the origin's rows is put back without the count of syncs, so only the source can show it to be
  // wrong.
  const std::filesystem::path rows = tree.data_of("hq") / "follow";
  tree.stop("hq");
  std::filesystem::copy(rows, tree.folder() / "older");
  tree.launch("hq");
  change("UPDATE line SET body = 'newer' WHERE id = 20");
  tree.stop("hq");
  std::filesystem::remove_all(rows);
  std::filesystem::rename(tree.folder() / "older", rows);
  REQUIRE(std::filesystem::remove(tree.data_of("hq") / "follow.syncs"));
  tree.launch("hq");
  tree.wait();
  tree.call({"compare", "pg"});
  REQUIRE_THAT(contents_of(tree.log_of("hq")), Catch::Contains("rows of public.line for `follow` differ"));
  change("UPDATE sale SET store = 7");
}

}  // namespace
}  // namespace fanlog::test
