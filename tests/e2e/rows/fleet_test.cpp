// One shop runs in a fleet of shops that were never installed. Each has a `where` of its own.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "relay/queue/lane/lane_viewer.h"
#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

struct Fleet {
  void start(int shops) {
    source.sql(
        "CREATE TABLE sale (id serial PRIMARY KEY, shop int); ALTER TABLE sale REPLICA IDENTITY FULL;"
        "INSERT INTO sale (shop) VALUES (0), (1)");
    tree.add_origin("hq", source.url());
    tree.add_relay("hub", "hq");
    for (int shop = 0; shop < shops; ++shop) add_shop(shop);
    tree.save();
    for (const char* name : {"hq", "hub", "shop0"}) tree.launch(name);
    require_rows_of("shop = 0");
  }

  void add_shop(int shop) {
    const std::string name = fmt::format("shop{}", shop);
    tree.add_sink(name, "hub", fmt::format("sqlite:{}.db", name)).settings = rules(fmt::format("shop = {}", shop));
  }

  static std::string rules(const std::string& where) {
    return fmt::format("retention = 'linear'\nkeep = '1h'\ntable.'public.sale'.where = '{}'", where);
  }

  void require_rows_of(const std::string& where) const {
    tree.wait({"shop0"});
    REQUIRE(SqliteFile(tree.folder() / "shop0.db").sql("SELECT * FROM sale ORDER BY id") ==
            source.sql(fmt::format("SELECT * FROM sale WHERE {} ORDER BY id", where)));
  }

  struct Traffic {
    size_t frames = 0;
    size_t bytes = 0;
    double seconds = 0;
  };

  // What comes into the live lane of shop0 during `work`.
  Traffic traffic_of(const std::function<void()>& work) const {
    const std::filesystem::path lane = tree.data_of("shop0") / "streams/hq/live";
    LaneViewer viewer(real_file_system(), lane, LaneViewer::first_frame(real_file_system(), lane).value());
    while (viewer.next()) {
    }
    const auto start = std::chrono::steady_clock::now();
    work();
    tree.wait({"shop0"});
    Traffic traffic{.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
    for (std::optional<Frame> frame = viewer.next(); frame; frame = viewer.next()) {
      ++traffic.frames;
      traffic.bytes += frame->bytes().size();
    }
    return traffic;
  }

  // `shops` is a query for those that get a row in the transaction with the number `step`.
  Traffic sell(int transactions, const std::string& shops) const {
    return traffic_of([&] {
      source.sql(
          fmt::format("DO $$ BEGIN FOR step IN 1..{} LOOP INSERT INTO sale (shop) {}; COMMIT; "
                      "PERFORM pg_sleep(0.01); END LOOP; END $$",
                      transactions, shops));
    });
  }

  ScratchDatabase source{PostgresServer::shared()};
  Tree tree;
};

TEST_CASE_METHOD(Fleet, "a shop's bytes follow its own rows", "[fleet]") {
  start(150);
  const Traffic shared = sell(30, "SELECT generate_series(0, 149)");
  // An entry for each sibling would take 7 kB a frame.
  CHECK(shared.bytes < shared.frames * 1500);

  const Traffic apart = sell(300, "SELECT step % 150");
  // Beside the one bundle a second, there are the frames of the wait and of the sequence's values.
  CHECK(static_cast<double>(apart.frames) < 2 * apart.seconds + 8);
  require_rows_of("shop = 0");

  // No further change or marker pushes the last bundle out.
  source.sql("INSERT INTO sale (shop) VALUES (1)");
  source.sql("INSERT INTO sale VALUES (-1, 0)");
  const SqliteFile copy(tree.folder() / "shop0.db");
  eventually([&] { return copy.sql("SELECT count(*) FROM sale WHERE id = -1") == "1"; }, "the last row");
}

TEST_CASE_METHOD(Fleet, "the topology's events do not grow with the fleet", "[fleet]") {
  start(100);
  const size_t document = contents_of(tree.data_of("hq") / "topology").size();
  const auto activate = [&] {
    tree.save();
    tree.run({"activate"});
  };
  const Traffic sibling = traffic_of([&] {
    add_shop(100);
    tree.remove("shop7");
    activate();
    tree.launch("shop100");
    tree.wait({"shop100"});
  });
  CHECK(sibling.bytes < document / 2 + sibling.frames * 300);

  // The origin has to rebuild the topology from the excerpts in its queue or from its checkpoint.
  tree.node("shop0").settings = rules("shop < 2");
  activate();
  require_rows_of("shop < 2");
  tree.kill("hq");
  tree.launch("hq");
  source.sql("INSERT INTO sale (shop) VALUES (0), (1), (2), (100)");
  require_rows_of("shop < 2");
  tree.wait({"shop100"});
  CHECK(SqliteFile(tree.folder() / "shop100.db").sql("SELECT shop FROM sale") == "100");
}

TEST_CASE_METHOD(Fleet, "a sink that has only an excerpt of the topology can be promoted", "[fleet]") {
  const ScratchDatabase spare(target_server());
  Tree::Node& successor = tree.add_sink("spare", "hub", spare.url());
  successor.settings = fmt::format("address = \"127.0.0.1:{}\"", free_port());
  start(40);
  tree.launch("spare");
  tree.wait({"spare"});
  tree.run({"promote", "spare"});
  spare.sql("INSERT INTO sale VALUES (-1, 0), (-2, 1)");
  const SqliteFile copy(tree.folder() / "shop0.db");
  eventually([&] { return copy.sql("SELECT id FROM sale WHERE id < 0") == "-1"; }, "the new source's row");
}

}  // namespace
}  // namespace fanlog::test
