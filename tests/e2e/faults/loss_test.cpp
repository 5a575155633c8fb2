// Ways in which a row could be lost, doubled or invented in silence.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <set>

#include "tests/e2e/rig/lock_waiter.h"
#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/workload.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

// Either answer to trouble is right: the origin names it, or the copies are mended.
void require_named_or_mended(const SmallTree& small) {
  if (small.tree.call({"wait", "--timeout", "6s"}).status != 0 && !small.tree.status_of("hq").error.empty()) return;
  REQUIRE_NOTHROW(small.require_copies_equal());
}

TEST_CASE_METHOD(SmallTree, "a large table whose key a rule excludes is loaded under writes", "[loss]") {
  source.sql(R"(
    CREATE TABLE visit (id serial PRIMARY KEY, page int);
    INSERT INTO visit (page) SELECT generate_series(1, 20000))");
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=4096"};
  set_sink_rules("[sink.SINK.table.\"public.visit\"]\nexclude_columns = [\"id\"]");
  Session writes(source);
  Repeater writer(2ms, [&] { writes.query("INSERT INTO visit (page) VALUES (1)"); });
  tree.start();
  tree.wait();
  writer.finish();
  tree.wait();
  const std::string totals = "SELECT count(*), sum(page) FROM visit";
  REQUIRE(on_targets(totals) == source.sql(totals));
}

TEST_CASE("a source that went back to a snapshot of its disk is noticed", "[loss]") {
  PostgresServer sources;
  SmallTree small(sources);
  small.start_with("CREATE TABLE note (n int)");
  sources.stop();
  sources.back_up();
  sources.start();
  small.source.sql("INSERT INTO note SELECT generate_series(1, 100)");
  small.tree.wait();

  const bool watches = GENERATE(true, false);
  CAPTURE(watches);
  if (!watches) small.tree.stop("hq");
  sources.stop();
  sources.restore();
  sources.start();
  if (watches) small.tree.await_error("hq", "restored");
  // The log grows past the place where the stream had ended.
  small.source.sql("INSERT INTO note VALUES (-1); SELECT pg_switch_wal(); INSERT INTO note VALUES (-2)");
  small.tree.start();
  require_named_or_mended(small);
}

TEST_CASE_METHOD(SmallTree, "a publication that left out changes for a while is noticed", "[loss]") {
  start_with("CREATE TABLE note (id int PRIMARY KEY, n int); INSERT INTO note VALUES (1, 0)");
  source.sql("ALTER PUBLICATION fanlog_hq SET (publish = 'insert'); UPDATE note SET n = 1");
  SECTION("it stays so") {}
  SECTION("it is put right") {
    source.sql("ALTER PUBLICATION fanlog_hq SET (publish = 'insert, update, delete, truncate')");
  }
  require_named_or_mended(*this);
}

TEST_CASE_METHOD(SmallTree, "a table made while the event triggers were off for a moment arrives", "[loss]") {
  start_with("CREATE TABLE note (n int)");
  source.sql(R"(
    BEGIN;
    ALTER EVENT TRIGGER _fanlog_command DISABLE;
    CREATE TABLE unseen (id int PRIMARY KEY);
    ALTER EVENT TRIGGER _fanlog_command ENABLE ALWAYS;
    COMMIT;
    INSERT INTO unseen VALUES (1))");
  REQUIRE_NOTHROW(require_copies_equal());
}

TEST_CASE("a load does not keep rows that a crash of the source undoes", "[loss]") {
  PostgresServer sources("autovacuum = off\nbgwriter_lru_maxpages = 0\nrestart_after_crash = on");
  SmallTree small(sources);
  small.start_with("CREATE TABLE note (n int); INSERT INTO note VALUES (1)");
  Session session(small.source);
  session.query("SET synchronous_commit = off; BEGIN; LOCK note");
  small.tree.run({"reload", "pg"});
  const std::string loader = await_lock_waiter(small.source, "note");

  // Until the crash, nobody but the load itself can flush the source's log.
  std::vector<pid_t> frozen;
  for (const Session::Record& record : Session(small.source)
                                           .query(fmt::format(R"(
         SELECT pid FROM pg_stat_activity WHERE backend_type IN ('walwriter', 'background writer')
           OR (application_name = 'fanlog_hq' AND backend_type = 'client backend'
               AND backend_start < (SELECT backend_start FROM pg_stat_activity WHERE pid = {})))",
                                                              loader))) {
    frozen.push_back(std::stoi(*record[0]));
  }
  for (const pid_t pid : frozen) kill(pid, SIGSTOP);
  CHECK_NOTHROW(session.query("INSERT INTO note VALUES (2); COMMIT"));
  CHECK_NOTHROW(eventually([&] { return kill(std::stoi(loader), 0) != 0; }, "the load to end"));
  for (const pid_t pid : frozen) kill(pid, SIGKILL);
  sources.crash();
  sources.start();
  REQUIRE_NOTHROW(small.require_copies_equal());
}

TEST_CASE_METHOD(SmallTree, "the tables of an interrupted reload go live together", "[loss]") {
  start_with(R"(
    CREATE TABLE checking AS SELECT 100 AS balance;
    CREATE TABLE gate (n int);
    CREATE TABLE savings AS SELECT 0 AS balance)");
  Session gate(source);
  gate.query("BEGIN; LOCK gate");
  tree.run({"reload", "pg"});
  const std::string loader = await_lock_waiter(source, "gate");
  source.sql("BEGIN; UPDATE checking SET balance = 0; UPDATE savings SET balance = 100; COMMIT");

  Session copy(pg);
  std::set<std::string> totals;
  Repeater reader(5ms, [&] { totals.insert(copy.sql("SELECT c.balance + s.balance FROM checking c, savings s")); });
  source.sql("SELECT pg_terminate_backend(" + loader + ")");
  await_lock_waiter(source, "gate", loader);
  tree.wait({"lite"});
  gate.query("COMMIT");
  require_copies_equal();
  reader.finish();
  REQUIRE(totals == std::set<std::string>{"100"});
}

TEST_CASE_METHOD(SmallTree, "an origin that freezes during a load lets go of the table", "[outage][slow]") {
  start_with("CREATE TABLE note (pad text)");
  source.sql("INSERT INTO note SELECT repeat('x', 1000) FROM generate_series(1, 30000)");
  tree.wait();
  Session session(source);
  session.query("BEGIN; LOCK note");
  tree.run({"reload", "pg"});
  await_lock_waiter(source, "note");
  tree.send("hq", SIGSTOP);
  session.query("COMMIT");
  CHECK_NOTHROW(session.query("SET lock_timeout = '40s'; ALTER TABLE note ADD n int"));
  tree.send("hq", SIGCONT);
  require_copies_equal();
}

}  // namespace
}  // namespace fanlog::test
