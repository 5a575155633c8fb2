// Loads beside each other, beside slow sinks, and beside what the source does to their tables.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <future>

#include "tests/e2e/rig/lock_waiter.h"
#include "tests/e2e/rig/small_disk.h"
#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

constexpr const char* kSnapshotsOfLoads = R"(
  SELECT count(*) FROM pg_stat_activity
  WHERE datname = current_database() AND application_name = 'fanlog_hq' AND backend_type = 'client backend'
    AND xact_start IS NOT NULL)";

// Creates a table in which each row has a kilobyte that does not compress.
std::string noise(const std::string& table, const std::string& key, int rows) {
  return fmt::format(R"(
    BEGIN;
    CREATE TABLE {0} AS SELECT id, string_agg(md5(id || '.' || part), '') AS body
    FROM generate_series(1, {1}) id, generate_series(1, 32) part GROUP BY id;
    {2} COMMIT)",
                     table, rows, key.empty() ? "" : fmt::format("ALTER TABLE {} ADD {} (id);", table, key));
}

struct LoadingTree : SmallTree {
  std::string origin_log() const { return contents_of(tree.log_of("hq")); }

  size_t count_in_origin_log(const std::string& words) const {
    const std::string log = origin_log();
    size_t count = 0;
    for (size_t at = log.find(words); at != std::string::npos; at = log.find(words, at + 1)) ++count;
    return count;
  }

  size_t side_lanes_of(const std::string& node) const {
    size_t lanes = 0;
    for (const auto& entry : std::filesystem::directory_iterator(tree.data_of(node) / "streams" / "hq")) {
      if (std::isdigit(entry.path().filename().string().front()) != 0) ++lanes;
    }
    return lanes;
  }

  void lift_rate_of(const std::string& sink) {
    tree.node(sink).settings = "";
    tree.activate();
  }
};

TEST_CASE_METHOD(LoadingTree, "a slow sink holds nothing on the source, and does not hold a fast one back", "[load]") {
  const std::string key = GENERATE("", "PRIMARY KEY");
  CAPTURE(key);
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=4000000"};
  tree.node("hq").settings = tree.node("hub").settings = "max_queue = '16MiB'";
  tree.node("pg").settings = "max_rate = '50kB/s'";
  start_with("");
  // The table is created with its rows, so both sinks ask for it at the same moment.
  source.sql(noise("doc", key, 12'000));
  tree.wait({"lite"});
  eventually([&] { return source.sql(kSnapshotsOfLoads) == "0"; }, "the source to be left alone");
  CHECK(tree.status_of("pg").state == "loading");
  source.sql("SET lock_timeout = '10s'; BEGIN; LOCK doc; DELETE FROM doc WHERE id % 500 = 0; COMMIT");
  lift_rate_of("pg");
  require_copies_equal();
  CHECK_THAT(origin_log(), !Contains("fails") && !Contains("cannot read"));
  // Without a key, the source is read from its first row for each line like this.
  if (key.empty()) CHECK(count_in_origin_log("loading 1 tables") <= (contains(origin_log(), "for 2 sinks") ? 1 : 2));
}

TEST_CASE_METHOD(LoadingTree, "a read with no room to wait in lets go of its snapshot when its sink is gone",
                 "[load][slow]") {
  const SmallDisk disk(tree, "hq", 32);
  tree.remove("lite");
  tree.node("pg").settings = "max_rate = '200kB/s'";
  source.sql(noise("doc", "", 60'000));
  tree.start();
  eventually([&] { return contains(origin_log(), "holds a snapshot on the source"); }, "the spool to be full",
             std::chrono::seconds(60));
  tree.kill("pg");
  eventually([&] { return source.sql(kSnapshotsOfLoads) == "0"; }, "the source to be left alone",
             std::chrono::seconds(90));
  lift_rate_of("pg");
  tree.launch("pg");
  tree.wait({}, std::chrono::seconds(120));
  require_equal(source, pg);
}

TEST_CASE_METHOD(LoadingTree, "slow loads leave a new sink its turn, and are cancelled all along the tree", "[load]") {
  for (const char* table : {"a", "b", "c", "d", "e"}) source.sql(noise(table, "PRIMARY KEY", 4000));
  source.sql("CREATE SCHEMA other; " + noise("other.small", "PRIMARY KEY", 2000));
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=1000000"};
  tree.node("hq").settings = tree.node("hub").settings = "max_queue = '16MiB'";
  tree.node("pg").settings = "max_rate = '20kB/s'\ntables = ['public.*']";
  tree.node("lite").settings = "tables = ['other.small']";
  tree.save();
  for (const char* node : {"hq", "hub", "pg"}) tree.launch(node);
  eventually([&] { return count_in_origin_log("for 1 sinks") >= 4; }, "four slow loads");
  tree.launch("lite");
  tree.wait({"lite"});
  CHECK(lite.sql("SELECT count(*) FROM other_small") == "2000");
  CHECK(side_lanes_of("hub") >= 4);

  SECTION("the tables are dropped") { source.sql("DROP TABLE a, b, c, d, e"); }
  SECTION("the rules change") {
    tree.node("pg").settings = "max_rate = '20kB/s'\ntables = ['public.none']";
    tree.activate();
  }
  SECTION("the sink is removed") {
    tree.stop("pg");
    tree.remove("pg");
    tree.activate();
  }
  eventually([&] { return side_lanes_of("hq") + side_lanes_of("hub") == 0; }, "the lanes to be freed");
  CHECK_THAT(origin_log(), Contains("is cancelled"));
}

TEST_CASE_METHOD(LoadingTree, "a keyless load lets a migration in between two ranges of pages", "[load]") {
  const auto [migration, goes_on] = GENERATE(table<std::string, bool>(
      {{"BEGIN; ALTER TABLE pair RENAME a TO c; ALTER TABLE pair RENAME b TO a; ALTER TABLE pair RENAME c TO b; "
        "UPDATE pair SET a = a + 1 WHERE b % 7 = 0; DELETE FROM pair WHERE b % 11 = 0; COMMIT",
        true},
       {"VACUUM FULL pair", false}}));
  CAPTURE(migration);
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=20000"};
  tree.remove("lite");
  start_with(R"(
    CREATE TABLE pair AS SELECT g % 1000 AS a, -g % 50 AS b FROM generate_series(1, 6000) g;
    DELETE FROM pair WHERE a % 3 = 0)");
  // The migration gets the table's lock as soon as the first range has been read.
  Session gate(source);
  gate.query("BEGIN; LOCK pair");
  tree.run({"reload", "pg"});
  const std::string load = await_lock_waiter(source, "pair");
  auto running = std::async(std::launch::async, [this, sql = migration] { Session(source).query(sql); });
  await_lock_waiter(source, "pair", load);
  gate.query("COMMIT");
  running.get();
  tree.wait();
  require_equal(source, pg);
  CHECK(count_in_origin_log("loading 1 tables") == (goes_on ? 2 : 3));
}

TEST_CASE_METHOD(LoadingTree, "a table that keeps being rewritten is named, and the others go live", "[load][slow]") {
  source.sql(noise("work", "PRIMARY KEY", 3000) + R"(;
    ALTER TABLE work ADD n int;
    CREATE TABLE task (id int PRIMARY KEY, work int REFERENCES work); INSERT INTO task VALUES (1, 1))");
  tree.node("pg").settings = "max_rate = '100kB/s'";
  tree.start();
  eventually([&] { return pg.sql("SELECT to_regclass('task') IS NOT NULL") == "t"; }, "the sink to join");
  source.sql("INSERT INTO task VALUES (2, 2)");
  const auto rewrite_until = [&](const std::function<bool()>& holds, const std::string& what) {
    eventually(
        [&] {
          source.sql("ALTER TABLE work ALTER n TYPE int USING n + 1; SELECT pg_sleep(1)");
          return holds();
        },
        what, std::chrono::seconds(60));
  };
  rewrite_until([&] { return pg.sql("SELECT count(*) FROM task") == "2"; }, "the other table to go live");
  rewrite_until([&] { return contains(tree.call({"status"}).out, "public.work keeps starting again"); }, "its name");
  CHECK(pg.sql("SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND conrelid = 'task'::regclass") == "0");
  lift_rate_of("pg");
  require_copies_equal();
  eventually([&] { return !contains(tree.call({"status"}).out, "keeps starting again"); }, "the warning to go");
}

TEST_CASE_METHOD(LoadingTree, "a load that cannot connect is in status until it can", "[load]") {
  source.sql("DROP ROLE IF EXISTS locked_out; CREATE ROLE locked_out LOGIN SUPERUSER");
  tree.add_origin("hq", source.url("locked_out"));
  start_with("CREATE TABLE note (id int PRIMARY KEY); INSERT INTO note VALUES (1)");
  source.sql("ALTER ROLE locked_out NOLOGIN");
  tree.run({"reload", "pg"});
  CHECK_THAT(tree.await_error("hq", "loads cannot connect"), Contains("locked_out"));
  CHECK(tree.call({"status"}).status == 1);
  source.sql("ALTER ROLE locked_out LOGIN");
  require_copies_equal();
  eventually([&] { return tree.status_of("hq").error.empty(); }, "the error to go");
}

}  // namespace
}  // namespace fanlog::test
