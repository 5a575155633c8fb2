// How the origin reads a table for a load, beside the source's other sessions.
#include <catch2/catch.hpp>
#include <csignal>
#include <future>

#include "tests/e2e/rig/lock_waiter.h"
#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

TEST_CASE("a load waits for a commit that is in the stream and still waits for a standby", "[load]") {
  const auto [is_superuser, is_prepared] = GENERATE(table<bool, bool>({{false, false}, {false, true}, {true, true}}));
  CAPTURE(is_superuser, is_prepared);
  PostgresServer sources("synchronous_standby_names = 'absent'\nsynchronous_commit = local");
  SmallTree small(sources);
  small.source.sql("CREATE ROLE reader LOGIN; CREATE TABLE note (id int PRIMARY KEY); INSERT INTO note VALUES (1)");
  if (!is_superuser) {
    small.tree.add_origin("hq", small.source.url("reader"));
    small.tree.save();
    small.source.sql(small.tree.run({"check", "--sql", "hq"}));
  }
  small.start_with("");

  Session application(small.source);
  application.query("BEGIN; INSERT INTO note VALUES (2)");
  if (is_prepared) application.query("PREPARE TRANSACTION 'note'");
  application.query("SET synchronous_commit = on");
  auto commit = std::async(std::launch::async, [&application, sql = is_prepared ? "COMMIT PREPARED 'note'" : "COMMIT"] {
    application.query(sql);
  });
  // A failure must not leave the commit waiting, and so the test.
  const auto release = [&](void*) {
    small.source.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
  };
  {
    const std::unique_ptr<void, decltype(release)> releaser(&commit, release);
    eventually([&] { return small.pg.sql("SELECT count(*) FROM note") == "2"; }, "the commit to arrive");
    small.tree.stop("hq");
    small.tree.launch("hq");
    small.tree.wait();
    small.tree.run({"reload", "pg"});
    eventually([&] { return contains(contents_of(small.tree.log_of("hq")), "synchronous standby"); },
               "the load to wait");
  }
  commit.get();
  small.require_copies_equal();
}

TEST_CASE("a load that the source refuses names the right that the origin's role lacks", "[load]") {
  const auto [withdrawal, remedy] = GENERATE(table<std::string, std::string>(
      {{"REVOKE pg_read_all_data FROM reader", "GRANT pg_read_all_data to the origin's role"},
       {"ALTER ROLE reader NOBYPASSRLS", "give the origin's role BYPASSRLS"}}));
  CAPTURE(withdrawal);
  PostgresServer sources("synchronous_commit = local");
  SmallTree small(sources);
  small.source.sql(
      "CREATE ROLE reader LOGIN; CREATE TABLE note (id int PRIMARY KEY); ALTER TABLE note ENABLE ROW LEVEL SECURITY");
  small.tree.add_origin("hq", small.source.url("reader"));
  small.tree.save();
  small.source.sql(small.tree.run({"check", "--sql", "hq"}));
  small.start_with("");

  small.source.sql(withdrawal);
  small.tree.run({"reload", "pg"});
  const auto origin_log = [&] { return contents_of(small.tree.log_of("hq")); };
  eventually([&] { return contains(origin_log(), "the source cannot read public.note"); }, "the load to be refused");
  CHECK_THAT(origin_log(), Contains(remedy));
}

TEST_CASE_METHOD(SmallTree, "ranges follow the unique index, in whose collation no keys tie", "[load]") {
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=5000"};
  start_with(R"(
    CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE TABLE tag (name text COLLATE ci NOT NULL);
    INSERT INTO tag SELECT c || i FROM generate_series(1, 500) i, unnest('{ab,Ab,aB,AB}'::text[]) c;
    CREATE TABLE pair AS SELECT name, n FROM tag, generate_series(1, 2) n;
    ALTER TABLE pair ALTER name SET NOT NULL, ALTER n SET NOT NULL;
    CREATE TABLE pattern (LIKE tag); INSERT INTO pattern TABLE tag;
    CREATE UNIQUE INDEX ON tag (name COLLATE "C");
    CREATE UNIQUE INDEX ON pair (n DESC, name COLLATE "C" DESC);
    CREATE UNIQUE INDEX ON pattern (name COLLATE "C" text_pattern_ops))");
  CHECK(on_targets("SELECT (SELECT count(*) FROM tag), (SELECT count(*) FROM pair), (SELECT count(*) FROM pattern)") ==
        "2000|4000|2000");
}

TEST_CASE_METHOD(SmallTree, "a key that gets another order between two ranges starts the load again", "[load]") {
  const std::string change =
      GENERATE(R"(TYPE text COLLATE "und-x-icu")", "TYPE int USING ascii(code) * 10000 + substr(code, 8)::int");
  CAPTURE(change);
  tree.node("hq").environment = {"FANLOG_LOAD_PIECE_BYTES=5000"};
  start_with(R"(
    CREATE TABLE item (code text COLLATE "C" PRIMARY KEY);
    INSERT INTO item SELECT c || 'secret' || i FROM generate_series(1, 500) i, unnest('{a,B}'::text[]) c)");
  // The change gets the table's lock as soon as the first range has been read.
  Session gate(source);
  gate.query("BEGIN; LOCK item");
  tree.run({"reload", "pg"});
  const std::string load = await_lock_waiter(source, "item");
  auto migration = std::async(std::launch::async, [&] { source.sql("ALTER TABLE item ALTER code " + change); });
  await_lock_waiter(source, "item", load);
  gate.query("COMMIT");
  migration.get();
  require_copies_equal();
  CHECK_THAT(contents_of(tree.log_of("hq")), Contains("the order of its key changed") && !Contains("secret"));
}

TEST_CASE_METHOD(SmallTree, "a load that waits for room holds no lock that a migration needs", "[load]") {
  const std::string key = GENERATE("", "PRIMARY KEY");
  CAPTURE(key);
  tree.node("hq").settings = "max_queue = '1MiB'\nwhen_full = 'block'";
  start_with("CREATE TABLE doc (id int " + key + R"(, body text);
    INSERT INTO doc SELECT g, string_agg(md5(g || '.' || part), '') FROM generate_series(1, 5000) g,
    generate_series(1, 30) part GROUP BY g)");
  Session application(source);
  application.query("BEGIN; LOCK doc");
  tree.run({"reload", "pg"});
  await_lock_waiter(source, "doc");
  tree.send("hub", SIGSTOP);
  application.query("COMMIT");
  CHECK_NOTHROW(application.query("SET lock_timeout = '15s'; ALTER TABLE doc ALTER id SET DEFAULT 0"));
  tree.send("hub", SIGCONT);
  require_copies_equal();
  CHECK_THAT(contents_of(tree.log_of("hq")), !Contains("fails"));
}

}  // namespace
}  // namespace fanlog::test
