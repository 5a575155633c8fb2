// Second parents, and parents that dial.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

TEST_CASE_METHOD(SmallTree, "a sink moves to its next parent and back", "[routing]") {
  const bool freezes = GENERATE(true, false);
  tree.add_relay("spare", "hq");
  for (const char* sink : {"pg", "lite"}) tree.node(sink).from = R"(["hub", "spare"])";
  start_with("CREATE TABLE t (n int); INSERT INTO t VALUES (0)");
  const std::string versions = row_versions(pg, "t", "n = 0");

  freezes ? tree.send("hub", SIGSTOP) : tree.kill("hub");
  source.sql("INSERT INTO t VALUES (1)");
  require_copies_equal();
  eventually([&] { return tree.status_of("pg").parent == "spare"; }, "the move");

  freezes ? tree.send("hub", SIGCONT) : tree.launch("hub");
  eventually([&] { return tree.status_of("pg").parent == "hub"; }, "the move back");
  source.sql("INSERT INTO t VALUES (2)");
  require_copies_equal();
  CHECK(row_versions(pg, "t", "n = 0") == versions);
}

TEST_CASE_METHOD(SmallTree, "an origin with no address dials its relay, and takes commands through it", "[routing]") {
  tree.node("hq").place = fmt::format("source = \"{}\"\n", source.url());
  start_with("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 50000)");
  CHECK(tree.status_of("hq").state == "streaming");

  const SqliteFile late = sqlite_file("late");
  tree.add_sink("late", "hub", late.url());
  tree.activate();
  tree.launch("late");
  tree.run({"reload", "lite"});
  for (const char* victim : {"hub", "hq"}) {
    tree.kill(victim);
    source.sql("INSERT INTO t SELECT max(id) + 1 FROM t");
    tree.launch(victim);
    require_copies_equal();
  }
  require_equal(source, late);
  tree.stop("hq");
  tree.await_error("hq", "through its neighbour");
}

}  // namespace
}  // namespace fanlog::test
