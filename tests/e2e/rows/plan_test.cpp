// `fanlog plan`, before anything runs and beside a running tree.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

constexpr const char* kPlannedTables = R"(
  CREATE TABLE sale (id int PRIMARY KEY, store int, total real, mail text, card text, made_at timestamptz);
  CREATE TABLE sale_line (id int PRIMARY KEY, sale_id int REFERENCES sale);
  CREATE TABLE secret (id int);
  INSERT INTO sale SELECT n, n % 10, n, n || '@example.org' FROM generate_series(1, 300) n;
  INSERT INTO sale_line SELECT n, 1 + n / 3 FROM generate_series(0, 899) n;)";

constexpr const char* kPlannedRules = R"(
  exclude = ["public.secret"]
  [sink.SINK.table."public.sale"]
  rename = "orders"
  where = "store = 7 AND total > 0"
  exclude_columns = ["card"]
  rename_columns = { made_at = "sold_at" }
  mask = { mail = "hash" }
  [sink.SINK.table."public.sale_line"]
  follow = "public.sale")";

nlohmann::json planned_table(const Outcome& outcome, const std::string& name) {
  CAPTURE(outcome.said());
  const nlohmann::json plan = nlohmann::json::parse(outcome.out);
  for (const nlohmann::json& table : plan.at("tables")) {
    if (table.at("source") == name) return table;
  }
  throw Error("the plan lacks {}: {}", name, outcome.out);
}

TEST_CASE_METHOD(SmallTree, "plan foretells a sink's tables with a role that may only read", "[rules][plan]") {
  const std::string role = "planner_" + source.name();
  source.sql(fmt::format("{0} CREATE ROLE {1} LOGIN; GRANT SELECT ON sale, sale_line TO {1}", kPlannedTables, role));
  tree.add_origin("hq", source.url(role));
  set_sink_rules(kPlannedRules);
  tree.save();
  const std::string inventory = R"(
    SELECT (SELECT count(*) FROM pg_namespace), (SELECT count(*) FROM pg_proc), (SELECT count(*) FROM pg_publication),
           (SELECT string_agg(relreplident::text, '' ORDER BY oid) FROM pg_class))";
  const std::string before = source.sql(inventory);

  const Outcome outcome = tree.call({"plan", "lite", "--json"});
  const nlohmann::json sale = planned_table(outcome, "public.sale");
  const nlohmann::json lines = planned_table(outcome, "public.sale_line");
  CHECK(outcome.status == 0);
  CHECK(nlohmann::json::parse(outcome.out).at("tables").size() == 2);
  CHECK(sale.at("rows") == 30);
  CHECK(sale.at("source_rows") == 300);
  CHECK(sale.at("columns").at(3).at("mask") == "hash");
  CHECK(sale.at("left_out").dump() == R"(["card"])");
  CHECK(lines.at("follow").dump() == R"({"columns":["sale_id"],"table":"public.sale"})");
  CHECK(lines.at("rows") == 90);
  CHECK_THAT(tree.run({"plan", "pg"}), Catch::Contains("public.sale -> public.orders: 30 of 300 rows\n") &&
                                           Catch::Contains("where     store = 7 AND total > 0\n") &&
                                           Catch::Contains("made_at -> sold_at") && Catch::Contains("masked: hash") &&
                                           Catch::Contains("follow    public.sale by sale_id\n"));
  CHECK(source.sql(inventory) == before);
  CHECK_FALSE(std::filesystem::exists(tree.folder() / "lite.db"));

  tree.add_origin("hq", source.url());
  tree.start();
  tree.wait();
  for (const nlohmann::json& table : {sale, lines}) {
    const std::string name = table.at("target");
    std::string columns;
    for (const nlohmann::json& column : table.at("columns")) {
      columns +=
          fmt::format("{}|{}\n", column.at("target").get<std::string>(), column.at("target_type").get<std::string>());
    }
    CHECK(lite.sql(fmt::format("SELECT name, type FROM pragma_table_xinfo('{}')", name)) + '\n' == columns);
    CHECK(lite.sql("SELECT count(*) FROM " + name) == table.at("rows").dump());
  }

  // The running origin knows the column's former name, and is enough for all but the estimates.
  source.sql("ALTER TABLE sale RENAME store TO shop");
  tree.wait();
  CHECK(planned_table(tree.call({"plan", "pg", "--json"}), "public.sale").at("rows") == 30);
  std::string& place = tree.node("hq").place;
  place = place.substr(0, place.find("source")) + "source = '${FANLOG_TEST_NOT_SET}'\n";
  tree.save();
  CHECK_THAT(tree.run({"plan", "pg"}), Catch::Contains("public.orders: an unknown number of rows") &&
                                           Catch::Contains("warning: no rows were estimated"));
}

TEST_CASE_METHOD(SmallTree, "plan names problems, and estimates large tables from a sample", "[rules][plan]") {
  const std::string role = "planner_" + source.name();
  source.sql(fmt::format(R"({0}
    CREATE TABLE reading (id int, day int, pad char(300)) PARTITION BY RANGE (id);
    CREATE TABLE reading_all PARTITION OF reading DEFAULT WITH (fillfactor = 10);
    INSERT INTO reading SELECT n, n / 10, '' FROM generate_series(0, 7999) n;
    CREATE SCHEMA sale; CREATE TABLE sale.line (id int);
    ANALYZE reading_all; CREATE ROLE {1} LOGIN; GRANT SELECT ON reading_all, sale, sale_line TO {1})",
                         kPlannedTables, role));
  tree.add_origin("hq", source.url(role));
  tree.node("pg").settings = R"(
    table."public.reading".where = "day = 7"
    table."public.sale".where = "shop = 7"
    table."public.sales".where = "store = 7")";
  tree.node("lite").settings = R"(table."public.reading".where = "id % 5 = 1")";
  tree.save();

  const Outcome on_pg = tree.call({"plan", "pg", "--json"});
  CHECK(on_pg.status == 1);
  CHECK_THAT(planned_table(on_pg, "public.sale").at("problem").dump(), Catch::Contains("there is no column"));
  CHECK(planned_table(on_pg, "public.reading").at("rows") == 10);
  CHECK(planned_table(on_pg, "public.secret").at("rows").is_null());
  CHECK_THAT(on_pg.out, Catch::Contains("public.sales match no table") && Catch::Contains("permission denied"));

  const Outcome on_lite = tree.call({"plan", "lite", "--json"});
  const nlohmann::json reading = planned_table(on_lite, "public.reading");
  CHECK(reading.at("rows").get<double>() == Approx(1600).epsilon(0.2));
  CHECK(reading.at("rows_are_exact") == false);
  CHECK_THAT(planned_table(on_lite, "sale.line").at("problem").dump(), Catch::Contains("would both be sale_line"));
  CHECK(tree.call({"plan", "hub"}).status == 2);
  CHECK(tree.call({"plan", "nobody"}).status == 2);
}

}  // namespace
}  // namespace fanlog::test
