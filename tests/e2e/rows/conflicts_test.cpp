#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

nlohmann::json list_conflicts(const Tree& tree, const std::string& sink) {
  return nlohmann::json::parse(tree.run({"conflicts", sink, "--json"}));
}

void write_on_targets(const SmallTree& rig, const std::string& statements) {
  rig.pg.sql(statements);
  rig.lite.sql(statements);
}

TEST_CASE("conflicts lists what the source, a repair and a reload of a differing table destroyed", "[drift]") {
  SmallTree rig;
  rig.start_with("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'right')");
  CHECK(rig.tree.run({"conflicts"}) == "lite: no rows kept\npg: no rows kept\n");
  write_on_targets(rig,
                   "INSERT INTO t VALUES (2, 'mine'), (3, 'only\x1b here'); UPDATE t SET v = 'wrong' WHERE id = 1");
  rig.source.sql("INSERT INTO t VALUES (2, 'theirs')");
  rig.tree.wait();
  rig.tree.run({"compare", "--repair"});
  write_on_targets(rig, "INSERT INTO t VALUES (4, 'late')");
  CHECK(rig.tree.call({"compare"}).status == 1);
  rig.tree.run({"reload", "pg", "lite", "--table", "t"});
  rig.require_copies_equal();

  for (const char* sink : {"pg", "lite"}) {
    nlohmann::json listing = list_conflicts(rig.tree, sink);
    std::set<std::string> lines;
    for (nlohmann::json& one : listing["conflicts"]) {
      CHECK(one["sink"] == sink);
      CHECK(one["table"] == "public.t");
      lines.insert(nlohmann::json{one["key"]["id"], one["reason"], one["lost"]["v"], one["replacement"]["v"]}.dump());
    }
    CHECK(lines == std::set<std::string>{R"(["1","repair","wrong","right"])", R"(["2","insert","mine","theirs"])",
                                         R"(["3","repair","only\u001b here",null])", R"(["4","load","late",null])"});
  }
  const std::string text = rig.tree.run({"conflicts", "pg"});
  CHECK_THAT(text, Contains("public.t (id='2'): the source inserted a row of this key") &&
                       Contains("lost:        id='2', v='mine'") && Contains("pg: 4 rows kept") && !Contains("\x1b"));
  CHECK(rig.tree.call({"conflicts", "hub"}).status == 2);

  // A stopped sink's target is read directly, but only on its own host.
  rig.tree.stop("pg");
  CHECK(rig.tree.run({"conflicts", "pg"}) == text);
  std::filesystem::remove_all(rig.tree.data_of("pg"));
  const Outcome elsewhere = rig.tree.call({"conflicts"});
  CHECK(elsewhere.status == 1);
  CHECK_THAT(elsewhere.out, Contains("pg: NOT LISTED") && Contains("lite: 4 rows kept"));
}

TEST_CASE("conflicts of many pages come through a relay, and the bounds follow the topology", "[drift]") {
  SmallTree rig;
  rig.set_sink_rules("max_conflicts = \"2MiB\"");
  rig.start_with("CREATE TABLE t (id int PRIMARY KEY, v text)");
  write_on_targets(rig, fmt::format("WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 300) "
                                    "INSERT INTO t SELECT id, '{}' FROM n",
                                    std::string(10'000, 'm')));
  rig.source.sql("INSERT INTO t SELECT generate_series(1, 300), 'theirs'");
  rig.tree.wait();
  for (const char* sink : {"pg", "lite"}) {
    nlohmann::json listing = list_conflicts(rig.tree, sink);
    CHECK(listing["conflicts"].size() > 150);
    CHECK(listing["conflicts"].size() < 210);
    CHECK(listing["sinks"][0]["dropped_for_size"] == 300 - listing["conflicts"].size());
    CHECK(listing["conflicts"].back()["lost"]["v"].get<std::string>().size() == 10'000);
  }
  rig.set_sink_rules("keep_conflicts = \"1s\"");
  CHECK_THAT(rig.tree.activate(), Contains("keep_conflicts"));
  for (const char* sink : {"pg", "lite"}) {
    eventually([&] { return list_conflicts(rig.tree, sink)["conflicts"].empty(); }, "the rows to expire");
    CHECK_THAT(rig.tree.run({"conflicts", sink}), Contains("dropped after keep_conflicts"));
  }
}

}  // namespace
}  // namespace fanlog::test
