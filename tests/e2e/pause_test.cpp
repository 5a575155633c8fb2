// Going back in time: delays, pauses and restored targets.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/small_tree.h"
#include "tests/harness/runbook.h"

namespace fanlog::test {
namespace {

// The journal has no key, so a change that is applied twice shows.
constexpr const char* kTables = R"(
  CREATE TABLE journal (entry int);
  CREATE TABLE big (id int PRIMARY KEY, v text);
  CREATE TABLE orders (id int PRIMARY KEY, n int);
  INSERT INTO orders VALUES (1, 0))";

// A transaction each.
std::string entries(int first, int last) {
  std::string script;
  for (int entry = first; entry <= last; ++entry) {
    script += fmt::format("BEGIN; INSERT INTO journal VALUES ({0}); UPDATE orders SET n = {0}; COMMIT;\n", entry);
  }
  return script;
}

// Enough to travel while its transaction is open. It does not compress.
std::string big_rows(int first) {
  return fmt::format(R"(
    INSERT INTO big SELECT g, (SELECT string_agg(md5(g || '/' || i), '') FROM generate_series(1, 20) i)
    FROM generate_series({}, {}) g;)",
                     first, first + 1999);
}

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

struct TimeTree : SmallTree {
  // Runs the script on the source, and on a database that is not replicated.
  void write(const std::string& script) const {
    source.sql(script);
    past.sql(script);
  }
  std::string now() const { return source.sql("SELECT clock_timestamp()"); }

  ScratchDatabase past{target_server()};
};

TEST_CASE_METHOD(TimeTree, "a delayed sink, stopped before a DROP TABLE, holds exactly the commits before it",
                 "[pause]") {
  tree.add_sink("out", "hub", "jsonl:out");
  const auto set_delay = [&](const std::string& setting) {
    for (const char* sink : {"pg", "lite", "out"}) tree.node(sink).settings = setting;
  };
  const auto lines = [&] { return contents_of(tree.folder() / "out/0000000001.jsonl"); };
  const auto require_entries = [&](int count) {
    REQUIRE(on_targets("SELECT count(*), (SELECT n FROM orders) FROM journal") == fmt::format("{0}|{0}", count));
    REQUIRE(occurrences(lines(), R"("after":{"entry":)") == static_cast<size_t>(count));
  };
  Runbook runbook(tree, "recovery.md", "Undoing a mistake");
  REQUIRE(contains(runbook.take("toml"), R"(delay  = "1h")"));
  set_delay("delay = '1h'");
  past.sql(kTables);
  start_with(kTables);

  Session open(source);
  open.query("BEGIN;" + big_rows(10'000));
  write(big_rows(20'000));
  // A backlog is read in bulk, which puts all these commits into one frame.
  tree.stop("hq");
  write(entries(1, 20));
  const std::string amid_a_frame = now();
  write(entries(21, 40));
  source.sql("SELECT pg_switch_wal(); CHECKPOINT; SELECT pg_switch_wal()");
  tree.launch("hq");
  tree.wait({"hub"});
  write(big_rows(30'000));
  const std::string before_the_drop = now();
  source.sql("DROP TABLE orders");
  open.query("COMMIT");
  source.sql("INSERT INTO journal VALUES (41)");
  tree.wait();
  require_entries(0);
  CHECK(contains(tree.run({"status"}), "pg: delayed by 1h"));

  CHECK(occurrences(tree.run({"pause", "*", "--at", amid_a_frame}), "/20, with the commits up to") == 3);
  require_entries(20);
  const std::string printed = tree.run({"tail", "hub", "--table", "journal"});
  const size_t start = printed.find(R"("position":")", printed.find(R"({"entry":30})")) + 12;
  tree.run({"pause", "*", "--at", printed.substr(start, printed.find('"', start) - start)});
  require_entries(29);

  runbook.set("SOURCE", source.url());
  runbook.set("TARGET", pg.url());
  runbook.replace("late", "pg");
  runbook.replace("2026-03-01 14:05:09+01", before_the_drop);
  runbook.run();
  tree.run({"pause", "lite", "out", "--at", before_the_drop});
  const auto require_the_past = [&] {
    require_entries(40);
    require_equal(past, pg);
    require_equal(past, lite);
    REQUIRE(occurrences(lines(), R"("v":)") == 4000);
  };
  require_the_past();

  // Neither a restart nor an activation ends a pause, and no sink goes backwards.
  set_delay("delay = '2s'");
  tree.activate();
  tree.kill("pg");
  tree.launch("pg");
  tree.await_state("pg", "paused");
  const Outcome too_late = tree.call({"pause", "*", "--at", amid_a_frame});
  CHECK(too_late.status == 1);
  CHECK(occurrences(too_late.err, "had already passed") == 3);
  for (const char* wrong : {"yesterday", "2026-02-30 10:00", "1/1/0"}) {
    CHECK(tree.call({"pause", "pg", "--at", wrong}).status == 2);
  }
  CHECK(tree.call({"pause", "hub"}).status == 2);
  require_the_past();

  runbook.run();
  REQUIRE(runbook.done());
  tree.run({"resume", "*"});
  // The rewrite makes a load, which has to wait for the delay too.
  source.sql("ALTER TABLE orders ALTER n TYPE bigint");
  const std::string before_the_last = now();
  source.sql("INSERT INTO journal VALUES (42)");
  Session copy(pg);
  eventually([&] { return copy.number("SELECT max(entry) FROM journal") == 42; }, "the delay to pass");
  CHECK(copy.sql(fmt::format("SELECT clock_timestamp() - '{}' >= '2 s'", before_the_last)) == "t");
  require_copies_equal();
  CHECK(occurrences(lines(), R"("after":{"entry":)") == 42);
}

TEST_CASE_METHOD(TimeTree, "a restored target rolls forward from a linear queue, to a time and then to now",
                 "[pause]") {
  Runbook runbook(tree, "recovery.md", "Rolling a backup forward");
  const std::string keeping = runbook.take("toml");
  tree.node("hub").settings = keeping.substr(keeping.find("retention"));
  tree.node("pg").settings = "max_queue = '2MiB'";
  past.sql(kTables);
  start_with(kTables);
  runbook.set("TARGET", pg.url());
  runbook.set("TARGET_SERVER", target_server().admin().url());
  runbook.replace("paris", "pg");
  runbook.run();

  write(entries(1, 5) + big_rows(10'000) + "ALTER TABLE orders ADD note text;" + big_rows(20'000) + entries(6, 9));
  runbook.replace("2026-03-01 14:05:09+01", now());
  source.sql("TRUNCATE journal");
  tree.wait();
  const std::filesystem::path oldest = tree.data_of("pg") / "streams/hq/live/00000000000000000000.seg";
  eventually([&] { return !std::filesystem::exists(oldest); }, "the sink to delete the frames after the backup");
  tree.stop("pg");
  CHECK(contains(runbook.run(), "pg is not running. The order is in its folder"));
  tree.await_state("pg", "paused");
  runbook.run();
  require_equal(past, pg);
  const std::string versions = row_versions(pg, "big");
  CHECK(contains(contents_of(tree.log_of("pg")), "Fetching the frames again"));

  runbook.run();
  REQUIRE(runbook.done());
  require_copies_equal();
  CHECK(row_versions(pg, "big") == versions);

  // A pause lets go of a transaction that is applied early, and needs no origin.
  tree.node("pg").settings.clear();
  tree.activate();
  Session open(source);
  open.query("BEGIN;" + big_rows(30'000));
  // A commit flushes the source's log.
  source.sql(entries(10, 10));
  Session copy(pg);
  const std::string writers =
      "SELECT count(*) FROM pg_locks WHERE relation = 'big'::regclass AND mode = 'RowExclusiveLock'";
  eventually([&] { return copy.number(writers) == 1; }, "a side transaction");
  tree.stop("hq");
  tree.run({"pause", "pg"});
  eventually([&] { return copy.number(writers) == 0; }, "the side transaction to end");
  open.query("COMMIT");
  tree.launch("hq");
  tree.wait();
  CHECK(copy.number("SELECT count(*) FROM big") == 4000);
  tree.run({"resume", "pg"});
  require_copies_equal();
}

}  // namespace
}  // namespace fanlog::test
