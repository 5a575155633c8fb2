// Work that is larger than a node's disk, and disks that something else fills.
#include "tests/e2e/rig/small_disk.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <regex>

#include "tests/e2e/rig/lock_waiter.h"
#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using namespace std::chrono_literals;

constexpr unsigned kDiskMebibytes = 12;
constexpr int kLargerThanDisk = 16;
constexpr auto kLongWait = 90s;

// The disks are declared before the tree, so that they outlive its nodes.
struct Disks {
  std::map<std::string, SmallDisk> disks;
};

struct CrampedTree : Disks, SmallTree {
  void shrink(const std::vector<std::string>& nodes) {
    for (const std::string& node : nodes) disks.try_emplace(node, tree, node, kDiskMebibytes);
  }

  // `big` has no key, so a change that is applied twice shows.
  void start() {
    start_with(R"(
      CREATE EXTENSION pgcrypto;
      CREATE TABLE big (n int, noise bytea); ALTER TABLE big ALTER noise SET STORAGE PLAIN;
      CREATE TABLE small (id int PRIMARY KEY); INSERT INTO small VALUES (0))");
  }

  // Rows that take about so many megabytes of a queue, as their text does not compress.
  static std::string rows(int megabytes, const std::string& table = "big") {
    return fmt::format("INSERT INTO {} SELECT g, gen_random_bytes(1000) FROM generate_series(1, {}) g;", table,
                       megabytes * 500);
  }

  void write_small_transactions(int megabytes) {
    Session writer(source);
    for (int i = 0; i < megabytes * 10; ++i) {
      writer.query("INSERT INTO big SELECT g, gen_random_bytes(1000) FROM generate_series(1, 50) g");
    }
  }

  std::string log(const std::string& node) const { return contents_of(tree.log_of(node)); }
  void await_log(const std::string& node, const std::string& part) const {
    eventually([&] { return contains(log(node), part); }, node + " to log: " + part, kLongWait);
  }

  // The PostgreSQL sink halts at a row of `small`, and its queue fills. Returns the position that status names.
  std::string halt_with_full_queue() {
    for (const char* name : {"hq", "hub", "pg"}) tree.node(name).settings = "max_queue = '1MiB'\nwhen_full = 'block'";
    start();
    pg.sql("ALTER TABLE small ADD CONSTRAINT low CHECK (id < 10)");
    source.sql("INSERT INTO small VALUES (10)");
    const std::string error = tree.await_error("pg", "fanlog skip pg ");
    source.sql("DELETE FROM small WHERE id = 10");
    write_small_transactions(10);
    tree.await_error("hq", "blocked by a full queue");
    std::smatch position;
    REQUIRE(std::regex_search(error, position, std::regex("fanlog skip pg ([^`]+)`")));
    return position[1];
  }
};

TEST_CASE_METHOD(CrampedTree, "an open transaction larger than a sink's disk ends with no load", "[disk]") {
  const std::string ending = GENERATE("ROLLBACK", "COMMIT");
  CAPTURE(ending);
  shrink({"pg", "lite"});
  start();
  Session session(source);
  session.query("BEGIN;" + rows(kLargerThanDisk));
  source.sql("INSERT INTO small VALUES (1)");
  tree.wait({}, kLongWait);
  session.query(ending + "; INSERT INTO small VALUES (2)");
  require_copies_equal(kLongWait);
  for (const char* sink : {"pg", "lite"}) {
    CHECK_THAT(log(sink), Contains("giving up the pieces") && !Contains("tables again") && !Contains("table again"));
  }
  CHECK(contains(log("lite"), "fetching a transaction again") == (ending == "COMMIT"));
}

TEST_CASE_METHOD(CrampedTree, "a transaction that no parent can keep has only its own tables loaded again",
                 "[disk][slow]") {
  tree.node("hub").settings = tree.node("hq").settings = "max_queue = '4MiB'\nwhen_full = 'block'";
  shrink({"lite"});
  start();
  Session session(source);
  session.query("BEGIN;" + rows(kLargerThanDisk));
  await_log("lite", "giving up the pieces");
  session.query("COMMIT");
  require_copies_equal(kLongWait);
  CHECK_THAT(log("lite"), Contains("loading 1 of 2 tables again"));
}

TEST_CASE_METHOD(CrampedTree, "a migration larger than every disk passes through in order", "[disk]") {
  shrink({"hq", "hub", "pg", "lite"});
  start();
  source.sql("BEGIN; CREATE TABLE more (n int, noise bytea);" + rows(kLargerThanDisk, "more") + "COMMIT");
  require_copies_equal(kLongWait);
  CHECK_THAT(log("lite"), Contains("as they are applied"));
}

TEST_CASE_METHOD(CrampedTree, "a row larger than every disk passes through, as a change and in a load",
                 "[disk][slow]") {
  shrink({"hq", "hub", "pg", "lite"});
  start();
  source.sql(fmt::format(R"(
    BEGIN; CREATE TABLE doc (body bytea);
    INSERT INTO doc SELECT string_agg(gen_random_bytes(1000), '') FROM generate_series(1, {}); COMMIT)",
                         kLargerThanDisk * 500));
  require_copies_equal(kLongWait);
  tree.run({"reload", "lite"});
  require_copies_equal(kLongWait);
}

TEST_CASE_METHOD(CrampedTree, "an origin that is killed around a migration larger than its disk keeps the scheme",
                 "[disk][slow]") {
  const bool in_the_middle = GENERATE(false, true);
  CAPTURE(in_the_middle);
  shrink({"hq"});
  tree.node("hub").settings = "max_rate = '8MiB/s'";
  start();
  source.sql("BEGIN; CREATE TABLE more (n int, noise bytea);" + rows(2 * kLargerThanDisk, "more") + "COMMIT");
  const auto is_saved = [&] { return std::filesystem::exists(tree.data_of("hq") / "scheme.checkpoint.uncommitted"); };
  eventually(is_saved, "a checkpoint within the transaction", kLongWait);
  if (!in_the_middle) tree.wait({}, kLongWait);
  tree.kill("hq");
  tree.launch("hq");
  source.sql("INSERT INTO more VALUES (0)");
  require_copies_equal(kLongWait);
}

TEST_CASE_METHOD(CrampedTree, "a feed gets each row of a transaction larger than its disk", "[disk][slow]") {
  const std::string before = GENERATE("", "ALTER TABLE small ADD n int;");
  CAPTURE(before);
  tree.add_sink("out", "hub", "jsonl:out");
  shrink({"out"});
  start();
  Session(source).query("BEGIN;" + rows(kLargerThanDisk) + "ROLLBACK");
  Session(source).query("BEGIN;" + before + rows(kLargerThanDisk) + "COMMIT");
  tree.wait({}, kLongWait);
  size_t inserts = 0;
  for (const auto& file : std::filesystem::directory_iterator(tree.folder() / "out")) {
    if (file.path().extension() != ".jsonl") continue;
    const std::string lines = contents_of(file.path());
    for (size_t at = 0; (at = lines.find(R"("op":"c")", at)) != std::string::npos; ++at) ++inserts;
  }
  CHECK(inserts == kLargerThanDisk * 500);
  CHECK_THAT(log("out"), Contains("giving up the pieces"));
}

TEST_CASE_METHOD(CrampedTree, "a kill while a transaction passes through loses no row", "[disk][slow]") {
  const std::string victim = GENERATE("lite", "hq");
  const std::string before = GENERATE("", "ALTER TABLE small ADD n int;");
  CAPTURE(victim, before);
  shrink({"lite"});
  tree.node("lite").settings = "max_rate = '8MiB/s'";
  tree.node("hub").settings = tree.node("hq").settings = GENERATE("", "max_queue = '4MiB'\nwhen_full = 'block'");
  start();
  source.sql("BEGIN;" + before + rows(2 * kLargerThanDisk) + "COMMIT");
  await_log("lite", "giving up the pieces");
  tree.kill(victim);
  tree.launch(victim);
  source.sql("INSERT INTO small VALUES (1)");
  require_copies_equal(kLongWait);
}

TEST_CASE_METHOD(CrampedTree, "a delayed sink gets past a transaction larger than its disk", "[disk][slow]") {
  shrink({"lite"});
  tree.node("lite").settings = "delay = '2s'";
  start();
  source.sql("BEGIN; ALTER TABLE small ADD n int;" + rows(kLargerThanDisk) + "COMMIT");
  require_copies_equal(kLongWait);
  CHECK_THAT(log("lite"), Contains("as they are applied") && !Contains("table again"));
}

TEST_CASE_METHOD(CrampedTree, "changes that fill the disk during a load or an audit let both end", "[disk]") {
  const std::string command = GENERATE("reload", "compare");
  CAPTURE(command);
  shrink({"lite"});
  start();
  Session gate(source);
  gate.query("BEGIN; LOCK small");
  const Process order(tree.command({command, "lite", "--table", "public.small"}));
  await_lock_waiter(source, "small");
  write_small_transactions(kLargerThanDisk);
  const auto has_all_rows = [&] {
    return lite.sql("SELECT count(*) FROM big") == std::to_string(kLargerThanDisk * 500);
  };
  eventually(has_all_rows, "the changes to pass the work that waits", kLongWait);
  gate.query("INSERT INTO small VALUES (1); COMMIT");
  const Outcome outcome = order.wait(kLongWait);
  CHECK(outcome.status == 0);
  require_copies_equal(kLongWait);
}

TEST_CASE_METHOD(CrampedTree, "a load that stands still does not hold changes without bound", "[disk][slow]") {
  tree.node("lite").settings = "max_queue = '1MiB'";
  start();
  Session gate(source);
  gate.query("BEGIN; LOCK small");
  tree.run({"reload", "lite", "--table", "public.small"});
  await_lock_waiter(source, "small");
  write_small_transactions(6);
  const auto queue_bytes = [&] { return tree.status_of("lite").queue_bytes; };
  eventually([&] { return queue_bytes() > 4'000'000; }, "the queue to pass its limit");
  eventually([&] { return queue_bytes() < 2'000'000; }, "the queue to shrink", kLongWait);
  gate.query("COMMIT");
  require_copies_equal(kLongWait);
}

TEST_CASE_METHOD(CrampedTree, "a node whose disk something else fills goes on once there is room", "[disk]") {
  const std::string node = GENERATE("hq", "hub", "lite");
  CAPTURE(node);
  shrink({node});
  start();
  disks.at(node).fill();
  write_small_transactions(2);
  tree.await_error(node, "full");
  disks.at(node).free();
  require_copies_equal(kLongWait);
  eventually([&] { return tree.status_of(node).error.empty(); }, "the error to go");
}

TEST_CASE_METHOD(CrampedTree, "a skip reaches a halted sink behind queues that are all full", "[disk]") {
  tree.run({"skip", "pg", halt_with_full_queue()});
  tree.wait({}, kLongWait);
  CHECK(pg.sql("SELECT count(*) FROM big") == source.sql("SELECT count(*) FROM big"));
}

TEST_CASE_METHOD(CrampedTree, "a reload reaches a halted sink behind queues that are all full", "[disk][slow]") {
  halt_with_full_queue();
  tree.run(GENERATE(Tree::Words{"reload", "pg"}, Tree::Words{"reload", "pg", "--table", "public.small"}));
  tree.wait({}, kLongWait);
  for (const char* query : {"SELECT count(*) FROM big", "SELECT * FROM small"}) {
    CHECK(pg.sql(query) == source.sql(query));
  }
}

}  // namespace
}  // namespace fanlog::test
