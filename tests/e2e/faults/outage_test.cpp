// Nodes and servers go away and come back.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <random>

#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/workload.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

// It has no key, so a change that is applied twice shows.
constexpr const char* kJournal = "CREATE TABLE journal (n int, pad text)";

std::string journal_rows(int first, int last) {
  return fmt::format("INSERT INTO journal SELECT g, md5(g::text) FROM generate_series({}, {}) g", first, last);
}

void await_slot_past_now(const Database& source) {
  Session session(source);
  const std::string passed =
      fmt::format("SELECT confirmed_flush_lsn >= '{}' FROM pg_replication_slots WHERE slot_name = 'fanlog_hq'",
                  session.sql("SELECT pg_current_wal_lsn()"));
  eventually([&] { return session.sql(passed) == "t"; }, "the slot to advance");
}

TEST_CASE_METHOD(SmallTree, "balances add up while a sink joins and each node is killed", "[outage][slow][sample]") {
  Pgbench::create_tables(source);
  Pgbench pgbench(source);
  tree.start();
  tree.wait();
  Repeater pg_reader = balance_reader_of(pg);
  Repeater lite_reader = balance_reader_of(lite);

  const SqliteFile late = sqlite_file("late");
  tree.add_sink("late", "hub", late.url());
  tree.activate();
  tree.launch("late");
  tree.wait({"late"});
  Repeater late_reader = balance_reader_of(late);

  for (const char* victim : {"hq", "hub", "pg", "lite", "late", "hub", "hq"}) {
    pgbench.await_transfers();
    tree.kill(victim);
    pgbench.await_transfers();
    tree.launch(victim);
    tree.wait();
  }
  pgbench.finish();
  require_copies_equal();
  require_equal(source, late);
  for (Repeater* reader : {&pg_reader, &lite_reader, &late_reader}) REQUIRE_NOTHROW(reader->finish());
}

TEST_CASE_METHOD(SmallTree, "a load in pieces resumes under writes after a kill", "[outage][slow]") {
  // A large value whose key changes makes the table load again, in one piece.
  const auto [victim, large_values_move] =
      GENERATE(table<std::string, bool>({{"pg", false}, {"lite", false}, {"hub", false}, {"hq", false}, {"hq", true}}));
  CAPTURE(victim, large_values_move);
  const char* moving = large_values_move ? "body IS NOT NULL" : "body IS NULL";
  constexpr int kRows = 80'000;
  // Keys leave room between them. Every 500th row has a large value, and the writer leaves the row 0 alone.
  source.sql(fmt::format(R"(
    CREATE TABLE doc (id int PRIMARY KEY, n int, pad text, body text);
    ALTER TABLE doc ALTER body SET STORAGE EXTERNAL;
    INSERT INTO doc SELECT g * 10, 0, repeat(md5(g::text), 3), CASE g % 500 WHEN 1 THEN repeat(md5(g::text), 200) END
    FROM generate_series(0, {}) g;
    CREATE INDEX ON doc (id) WHERE body IS NOT NULL)",
                         kRows - 1));
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=65536"};

  Session writes(source);
  std::mt19937 random(1);
  Repeater writer(2ms, [&] {
    const auto key = [&] { return 1 + random() % (10UL * kRows); };
    writes.query(fmt::format(R"(
      UPDATE doc SET id = {0} WHERE id = (SELECT min(id) FROM doc WHERE id >= {1} AND {5})
        AND NOT EXISTS (SELECT FROM doc WHERE id = {0});
      UPDATE doc SET n = n + 1 WHERE id = (SELECT min(id) FROM doc WHERE id >= {2} AND body IS NOT NULL);
      DELETE FROM doc WHERE id = (SELECT min(id) FROM doc WHERE id >= {3});
      INSERT INTO doc VALUES ({4}, 0) ON CONFLICT (id) DO UPDATE SET n = doc.n + 1)",
                             key(), key(), key(), key(), key(), moving));
  });

  tree.start();
  Session copy(pg);
  const auto first_row_arrived = [&] {
    return copy.sql("SELECT to_regclass('doc') IS NOT NULL") == "t" &&
           copy.number("SELECT count(*) FROM doc WHERE id = 0") == 1;
  };
  eventually(first_row_arrived, "the first piece");
  tree.kill(victim);
  REQUIRE(copy.number("SELECT count(*) FROM doc") < kRows * 9 / 10);
  const std::string first_row = row_versions(pg, "doc", "id = 0");

  tree.launch(victim);
  tree.wait({}, 3min);
  writer.finish();
  require_copies_equal();
  if (!large_values_move) REQUIRE(row_versions(pg, "doc", "id = 0") == first_row);
}

TEST_CASE_METHOD(SmallTree, "the origin is killed in the middle of a large transaction", "[outage]") {
  start_with(kJournal);
  Session large(source);
  large.query("BEGIN;" + journal_rows(1, 30'000));
  // Once this later row has arrived, the origin has read the open transaction's log.
  source.sql(journal_rows(0, 0));
  tree.wait();
  REQUIRE(on_targets("SELECT count(*) FROM journal") == "1");

  tree.kill("hq");
  large.query(journal_rows(30'001, 60'000));
  tree.launch("hq");
  tree.wait();
  REQUIRE(on_targets("SELECT count(*) FROM journal") == "1");

  large.query(GENERATE("COMMIT", "ROLLBACK"));
  tree.kill("hq");
  tree.launch("hq");
  require_copies_equal();
}

TEST_CASE_METHOD(SmallTree, "a large backlog is caught up and streaming goes on", "[outage]") {
  start_with(std::string(kJournal) + "; CREATE TABLE tally (id int PRIMARY KEY, n int)");
  tree.stop("hq");
  // It stays open across the whole backlog, which holds the slot's restart position back.
  Session open(source);
  open.query("BEGIN;" + journal_rows(-100, -1));
  source.sql(R"(
    SET synchronous_commit = off;
    DO $$ BEGIN FOR i IN 1..20000 LOOP
      INSERT INTO journal VALUES (i, repeat(md5(i::text), 20));
      INSERT INTO tally VALUES (i % 100, 1) ON CONFLICT (id) DO UPDATE SET n = tally.n + 1;
      IF i = 10000 THEN ALTER TABLE tally ADD note text DEFAULT 'halfway'; END IF;
      COMMIT;
    END LOOP; END $$)");
  source.sql(journal_rows(1, 50'000));

  tree.launch("hq");
  tree.wait();
  REQUIRE(on_targets("SELECT count(*) FROM journal") == "70000");
  open.query("COMMIT");
  require_copies_equal();
  tree.await_state("hq", "streaming");
}

TEST_CASE_METHOD(SmallTree, "the slot advances while all below the origin is offline", "[outage]") {
  start_with(kJournal);
  for (const char* node : {"hub", "pg", "lite"}) tree.kill(node);
  source.sql(journal_rows(1, 10'000));
  await_slot_past_now(source);

  // The rows are now nowhere but in the origin's queue.
  tree.kill("hq");
  tree.start();
  require_copies_equal();
  REQUIRE(on_targets("SELECT count(*) FROM journal") == "10000");
}

TEST_CASE_METHOD(SmallTree, "the slot advances while only another database is written", "[outage]") {
  start_with(kJournal);
  const ScratchDatabase other(PostgresServer::shared());
  other.sql(std::string(kJournal) + ";" + journal_rows(1, 1000));
  REQUIRE_NOTHROW(await_slot_past_now(source));
}

TEST_CASE("a sink queues while its target is down", "[outage]") {
  PostgresServer targets;
  SmallTree small(PostgresServer::shared(), targets);
  small.start_with(kJournal);
  const uint64_t queued = small.tree.status_of("pg").queue_bytes;

  targets.stop();
  small.source.sql(journal_rows(1, 20'000));
  small.tree.wait({"lite"});
  const auto queuing = [&] {
    const NodeStatus status = small.tree.status_of("pg");
    return !status.error.empty() && status.queue_bytes > queued + 200'000;
  };
  eventually(queuing, "the sink to queue and to report its target");
  REQUIRE(small.tree.call({"status"}).status == 1);

  targets.start();
  small.require_copies_equal();
}

TEST_CASE("a crash of the target loses and repeats nothing", "[outage]") {
  // Commits that are not synchronous stay in this server's memory for long, and a crash undoes them.
  PostgresServer targets("wal_writer_delay = 10s");
  SmallTree small(PostgresServer::shared(), targets);
  small.start_with(kJournal);
  for (int round = 0; round < 3; ++round) {
    small.source.sql(journal_rows(round * 10 + 1, round * 10 + 10));
    small.tree.wait();
    targets.crash();
    if (round == 1) small.tree.kill("pg");
    targets.start();
    small.tree.start();
  }
  small.source.sql(journal_rows(0, 0));
  small.require_copies_equal();
  REQUIRE(small.on_targets("SELECT count(*) FROM journal") == "31");
}

TEST_CASE("the origin outlasts a restart and a crash of the source", "[outage]") {
  PostgresServer sources;
  SmallTree small(sources);
  small.start_with(kJournal);
  small.source.sql(journal_rows(1, 100));
  sources.restart();
  small.source.sql(journal_rows(101, 200));
  small.tree.wait();

  // A crash sets the slot back, so the source sends these rows again.
  sources.crash();
  sources.start();
  small.source.sql(journal_rows(201, 300));
  small.require_copies_equal();
  REQUIRE(small.on_targets("SELECT count(*) FROM journal") == "300");
}

TEST_CASE_METHOD(SmallTree, "a dropped slot is refused by name", "[outage]") {
  start_with(kJournal);
  tree.stop("hq");
  source.drop_slots();
  source.sql(journal_rows(1, 10));
  SECTION("it stays away") {}
  SECTION("another takes its name") {
    source.sql("SELECT pg_create_logical_replication_slot('fanlog_hq', 'pgoutput')");
  }

  tree.launch("hq");
  source.sql(journal_rows(11, 20));
  tree.await_error("hq", "fanlog_hq");
  REQUIRE(tree.call({"wait", "--timeout", "1s"}).status == 1);
  REQUIRE(tree.call({"status"}).status == 1);
  REQUIRE(on_targets("SELECT count(*) FROM journal") == "0");
}

}  // namespace
}  // namespace fanlog::test
