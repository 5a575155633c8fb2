#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <fstream>
#include <sstream>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

constexpr const char* kShop = R"(
  CREATE TABLE orders (id int PRIMARY KEY, region text, card text, body text);
  ALTER TABLE orders ALTER body SET STORAGE EXTERNAL;
  CREATE TABLE product (id int PRIMARY KEY);
  CREATE TABLE tmp_work (id int PRIMARY KEY);
  INSERT INTO orders VALUES (1,'eu','c1',repeat('a',9000)), (2,'us','c2',repeat('b',9000)), (3,NULL,'c3',NULL);
  INSERT INTO product VALUES (1);
  INSERT INTO tmp_work VALUES (1))";

struct Shop : SmallTree {
  std::string table_names() const {
    std::string names = pg.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1");
    REQUIRE(lite.sql("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '_fanlog_*' "
                     "AND name NOT GLOB 'sqlite_*' ORDER BY 1") == names);
    return names;
  }

  void require_orders(const std::string& condition) const {
    tree.wait();
    const std::string query = "SELECT id, region, card, length(body), substr(body, 1, 1) FROM orders";
    REQUIRE(on_targets(query + " ORDER BY id") == source.sql(query + " WHERE " + condition + " ORDER BY id"));
  }

  // All the files of a node's queue, one after the other. These tests send less than one segment, and the newest
  // segment is never deleted, so this is all that the node has received on the live lane.
  std::string files_of(const std::string& node) const {
    std::ostringstream bytes;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(tree.folder() / "data" / node)) {
      // A file that the node deletes meanwhile reads as empty.
      if (entry.is_regular_file()) bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
      bytes.clear();
    }
    return bytes.str();
  }

  // Zeros are left out, as a file may be longer than what was written to it.
  int64_t bytes_received(const std::string& node) const {
    const std::string bytes = files_of(node);
    return std::ssize(bytes) - std::count(bytes.begin(), bytes.end(), '\0');
  }
};

TEST_CASE_METHOD(Shop, "tables and exclude choose present and future tables", "[rules]") {
  tree.node("hq").settings = R"(exclude = ["public.tmp_*"])";
  set_sink_rules("tables = [\"public.prod*\", \"public.tmp_*\"]\nexclude = [\"public.product_old\"]");
  start_with(kShop);
  REQUIRE(table_names() == "product");

  source.sql(R"(
    CREATE TABLE producer AS SELECT 7 AS id; CREATE TABLE product_old AS SELECT 8 AS id;
    CREATE TABLE other AS SELECT 9 AS id; CREATE TABLE tmp_more (id int);
    ALTER TABLE tmp_work RENAME TO prod_work)");
  tree.wait();
  REQUIRE(table_names() == "prod_work\nproducer\nproduct");
  REQUIRE(on_targets("SELECT * FROM producer, prod_work") == "7|1");
}

TEST_CASE_METHOD(Shop, "rows move into and out of a where rule", "[rules]") {
  const std::string condition = GENERATE("region = 'eu'", "NOT (region IN ('us', 'jp') OR id > 100)",
                                         "region IS NULL OR region <> 'us' AND id <= 4");
  CAPTURE(condition);
  set_sink_rules(fmt::format("[sink.SINK.table.\"public.orders\"]\nwhere = \"{}\"", condition));
  start_with(kShop);
  require_orders(condition);
  for (const char* change : {
           "UPDATE orders SET region = 'eu' WHERE id = 2",
           "UPDATE orders SET region = 'us' WHERE id = 1",
           "INSERT INTO orders VALUES (4,'eu'), (5,'us'), (6,NULL); UPDATE orders SET card = 'new'",
           "UPDATE orders SET region = NULL WHERE id = 4; UPDATE orders SET id = 200 WHERE id = 2",
           "UPDATE orders SET region = 'us'; UPDATE orders SET region = 'eu'; DELETE FROM orders WHERE id = 5",
       }) {
    CAPTURE(change);
    Session(source).query(change);
    require_orders(condition);
  }
}

TEST_CASE_METHOD(Shop, "renamed tables and columns follow DDL", "[rules]") {
  set_sink_rules(R"([sink.SINK.table."public.orders"]
                    rename = "sales"
                    rename_columns = { region = "area" })");
  start_with(kShop);
  REQUIRE(table_names() == "product\nsales\ntmp_work");
  source.sql(
      "ALTER TABLE orders ADD n int DEFAULT 4; CREATE INDEX ON orders (region);"
      "UPDATE orders SET region = 'jp' WHERE id = 3");
  tree.wait();
  REQUIRE(on_targets("SELECT id, area, n FROM sales ORDER BY id") == "1|eu|4\n2|us|4\n3|jp|4");
}

TEST_CASE_METHOD(Shop, "a detached partition keeps its parent's rules", "[rules]") {
  set_sink_rules("[sink.SINK.table.\"public.bill\"]\nwhere = \"region = 'eu'\"\nexclude_columns = [\"card\"]");
  start_with("CREATE TABLE bill (id int PRIMARY KEY, region text, card text) PARTITION BY RANGE (id)");
  source.sql(R"(
      ALTER TABLE bill RENAME card TO pan;
      CREATE TABLE early PARTITION OF bill FOR VALUES FROM (0) TO (10);
      INSERT INTO bill VALUES (1, 'eu', 'secret'), (2, 'us', 'secret');
      ALTER TABLE bill DETACH PARTITION early;
      DROP TABLE bill;
      INSERT INTO early VALUES (3, 'eu', 'secret'), (4, 'us', 'secret'))");
  tree.wait();
  tree.stop("hq");
  tree.launch("hq");
  source.sql("INSERT INTO early VALUES (5, 'eu', 'secret'), (6, 'us', 'secret')");
  tree.wait();
  REQUIRE(on_targets("SELECT * FROM early ORDER BY id") == "1|eu\n3|eu\n5|eu");
}

TEST_CASE_METHOD(Shop, "an excluded column never reaches a sink even when renamed", "[rules]") {
  set_sink_rules("[sink.SINK.table.\"public.orders\"]\nexclude_columns = [\"card\"]");
  tree.add_sink("whole", "hub", sqlite_file("whole").url());
  // Random text, which compression leaves as it is.
  const auto add_order = [&](int id) {
    source.sql(fmt::format("INSERT INTO orders VALUES ({}, 'eu', encode(uuid_send(gen_random_uuid()), 'base64'))", id));
  };
  source.sql(kShop);
  source.sql("ALTER TABLE orders REPLICA IDENTITY FULL");
  add_order(10);
  tree.start();
  tree.wait();
  add_order(11);
  source.sql("ALTER TABLE orders RENAME card TO pan");
  add_order(12);
  source.sql("UPDATE orders SET region = 'jp'; ALTER TABLE orders ALTER id TYPE bigint");
  tree.wait();
  tree.stop("hq");
  tree.launch("hq");
  add_order(13);
  tree.wait();
  REQUIRE(on_targets("SELECT * FROM orders WHERE id > 11 ORDER BY id") == "12|jp|\n13|eu|");

  const std::string with_rule = files_of("pg") + files_of("lite");
  const std::string without_rule = files_of("whole");
  for (const Session::Record& order : Session(source).query("SELECT substr(pan, 5, 12) FROM orders WHERE id >= 10")) {
    const std::string& secret = order[0].value();
    CAPTURE(secret);
    const bool found_where_wanted = contains(without_rule, secret);
    const bool leaked = contains(with_rule, secret);
    REQUIRE(found_where_wanted);
    REQUIRE_FALSE(leaked);
  }
}

TEST_CASE_METHOD(Shop, "a widened rule loads only its table", "[rules]") {
  set_sink_rules(R"(exclude = ["public.tmp_work"]
                    [sink.SINK.table."public.orders"]
                    where = "region = 'eu'")");
  start_with(kShop);
  const std::string products = row_versions(pg, "product");
  lite.sql("INSERT INTO product VALUES (99)");

  set_sink_rules(R"([sink.SINK.table."public.orders"]
                    where = "region IS NOT NULL")");
  tree.activate();
  require_orders("region IS NOT NULL");
  REQUIRE(on_targets("SELECT * FROM tmp_work") == "1");
  REQUIRE(row_versions(pg, "product") == products);
  REQUIRE(lite.sql("SELECT count(*) FROM product") == "2");

  set_sink_rules(R"([sink.SINK.table."public.orders"]
                    where = "region = 'us'")");
  tree.activate();
  require_orders("region = 'us'");
}

TEST_CASE_METHOD(Shop, "a sink that wants a tenth receives under a fifth of the bytes", "[rules]") {
  tree.remove("pg");
  const SqliteFile one_table = sqlite_file("one_table");
  const SqliteFile one_store = sqlite_file("one_store");
  const std::string only_t0 = "tables = [\"public.t0\"]\n";
  tree.add_sink("one_table", "hub", one_table.url()).settings = only_t0;
  tree.add_sink("one_store", "hub", one_store.url()).settings =
      only_t0 + "[sink.one_store.table.\"public.t0\"]\nwhere = \"store = 3\"";
  start_with(R"(SELECT format('CREATE TABLE t%s (id int PRIMARY KEY, store int, v text)', g)
                FROM generate_series(0,9) g \gexec)");

  std::map<std::string, int64_t> received;
  for (const char* sink : {"lite", "one_table", "one_store"}) received[sink] = -bytes_received(sink);
  tree.stop("hq");
  source.sql(R"(
    SET synchronous_commit = off;
    DO $$ BEGIN FOR i IN 0..49999 LOOP
      EXECUTE format('INSERT INTO t%s VALUES ($1, $2, md5(random()::text) || md5(random()::text))', i % 10)
      USING i, i / 10 % 10;
      COMMIT;
    END LOOP; END $$)");
  tree.launch("hq");
  tree.wait();
  for (auto& [sink, bytes] : received) bytes += bytes_received(sink);

  require_equal(source, lite);
  REQUIRE(one_table.sql("SELECT count(*) FROM t0") == "5000");
  REQUIRE(one_store.sql("SELECT count(*) FROM t0") == "500");
  REQUIRE(received["one_store"] > 500 * 32);
  REQUIRE(received["one_table"] * 5 < received["lite"]);
  REQUIRE(received["one_store"] * 5 < received["one_table"]);
}

}  // namespace
}  // namespace fanlog::test
