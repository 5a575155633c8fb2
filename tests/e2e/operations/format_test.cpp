// A tree in which some nodes read only an older frame format. FANLOG_FRAME_FORMAT makes such a node.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

struct MixedTree : SmallTree {
  static constexpr const char* kOldRelease = "FANLOG_FRAME_FORMAT=1";

  nlohmann::json formats() const {
    return nlohmann::json::parse(tree.call({"status", "--json"}).out).at("frame_formats").at(0);
  }

  void await_format(int format, const Tree::Words& holders) const {
    const auto is_reached = [&] {
      const nlohmann::json stream = formats();
      return stream.at("written") == format && stream.at("held_back_by") == holders;
    };
    eventually(is_reached, fmt::format("frame format {}", format));
  }

  void restart(const std::string& name, const Tree::Words& environment) {
    tree.stop(name);
    tree.node(name).environment = environment;
    tree.launch(name);
  }

  void insert(int id) const { source.sql(fmt::format("INSERT INTO item VALUES ({0}, 'item {0}')", id)); }
  bool origin_logged(std::string_view part) const { return contains(contents_of(tree.log_of("hq")), part); }
};

TEST_CASE_METHOD(MixedTree, "the frame format waits for the last old node, and steps back for a new one", "[formats]") {
  const std::string mode = GENERATE("", "seal = true");
  tree.node("hq").settings = mode;
  tree.node("hub").settings = "retention = 'linear'\nkeep = '1h'";
  tree.node("lite").environment = {kOldRelease};
  start_with("CREATE TABLE item (id int PRIMARY KEY, name text)");
  insert(1);
  require_copies_equal();
  await_format(1, {"lite"});
  // `run` insists that the tree is healthy.
  CHECK_THAT(tree.run({"status"}), Catch::Contains("stays in frame format 1") && Catch::Contains("upgrade: lite."));
  const std::string loaded = row_versions(pg, "item", "id = 1");

  restart("lite", {});
  await_format(2, {});
  insert(2);
  require_copies_equal();
  CHECK(origin_logged("writing frame format 2"));
  CHECK_THAT(tree.run({"status"}), !Catch::Contains("frame format"));

  const SqliteFile late = sqlite_file("late");
  tree.add_sink("late", "hub", late.url()).environment = {kOldRelease};
  tree.activate();
  await_format(2, {});
  tree.launch("late");
  await_format(1, {"late"});
  insert(3);
  require_copies_equal();
  require_equal(source, late);
  CHECK(row_versions(pg, "item", "id = 1") == loaded);

  // The queue now holds format 1, then 2, then 1 again.
  const std::string changes = tree.run({"tail", mode.empty() ? "hub" : "pg"});
  for (const char* name : {"item 1", "item 2", "item 3"}) CHECK_THAT(changes, Catch::Contains(name));
}

TEST_CASE_METHOD(MixedTree, "an old relay that is added starts after the frames that it cannot read", "[formats]") {
  const bool parent_restarts = GENERATE(false, true);
  tree.node("lite").environment = {kOldRelease};
  start_with("CREATE TABLE item (id int PRIMARY KEY, name text)");
  restart("lite", {});
  await_format(2, {});
  insert(1);
  require_copies_equal();

  const SqliteFile late = sqlite_file("late");
  tree.add_relay("old", "hub").environment = {kOldRelease};
  tree.add_sink("late", "old", late.url());
  tree.activate();
  insert(2);
  tree.run({"wait", "pg", "lite"});
  tree.launch("old");
  if (parent_restarts) {
    eventually(
        [&] {
          return origin_logged("writing frame format 1, as") && tree.call({"wait", "hub"}).status == 0;
        },
        "the step back");
    tree.kill("old");
    std::filesystem::remove_all(tree.data_of("old"));
    tree.kill("hub");
    tree.launch("hub");
    tree.launch("old");
  }
  tree.launch("late");
  require_copies_equal();
  require_equal(source, late);
  CHECK(tree.status_of("old").error.empty());
}

TEST_CASE_METHOD(MixedTree, "an old sink that is offline while the rest is upgraded goes on where it was",
                 "[formats]") {
  for (const char* name : {"hq", "hub", "pg", "lite"}) tree.node(name).environment = {kOldRelease};
  start_with("CREATE TABLE item (id int PRIMARY KEY, name text); INSERT INTO item VALUES (1, 'loaded')");
  const std::string loaded = row_versions(pg, "item", "id = 1");
  for (const char* name : {"hq", "hub", "pg", "lite"}) tree.kill(name);
  // A node that is killed may not have stored whom it has heard from.
  for (const char* name : {"hq", "hub"}) {
    for (const char* note : {"heard", "formats"}) std::filesystem::remove(tree.data_of(name) / "streams/hq" / note);
  }
  for (const char* name : {"hq", "hub", "lite"}) {
    tree.node(name).environment = {};
    tree.launch(name);
  }
  insert(2);
  tree.wait({"lite"});
  await_format(1, {"pg"});
  tree.launch("pg");
  require_copies_equal();
  CHECK(row_versions(pg, "item", "id = 1") == loaded);
}

TEST_CASE_METHOD(MixedTree, "a node that is downgraded after the switch says so, and loses nothing", "[formats]") {
  start_with("CREATE TABLE item (id int PRIMARY KEY, name text)");
  await_format(2, {});
  insert(1);
  require_copies_equal();

  // An offline node that reads the format does not hold it back, also after the origin has restarted.
  tree.stop("lite");
  restart("hq", {});
  await_format(2, {});
  insert(2);
  tree.wait({"pg"});

  tree.node("lite").environment = {kOldRelease};
  std::filesystem::remove_all(tree.data_of("lite") / "streams");
  tree.launch("lite");
  CHECK_THAT(tree.await_error("lite", "has format 2"), Catch::Contains("Start it without that variable"));
  await_format(1, {"lite"});

  restart("lite", {});
  require_copies_equal();
}

}  // namespace
}  // namespace fanlog::test
