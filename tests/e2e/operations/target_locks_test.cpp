// A sink among the other users of its target.

#include <fmt/core.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/workload.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using namespace std::chrono_literals;

nlohmann::json status_entry(const Tree& tree, const std::string& name) {
  nlohmann::json status = nlohmann::json::parse(tree.call({"status", "--json"}).out);
  for (nlohmann::json& node : status["nodes"]) {
    if (node["name"] == name) return node;
  }
  return {};
}

// Returns the sink's activity once it names this holder of a lock.
nlohmann::json await_lock_holder(const Tree& tree, const std::string& sink, const nlohmann::json& pid) {
  nlohmann::json apply;
  eventually(
      [&] {
        apply = status_entry(tree, sink)["apply"];
        nlohmann::json holders = apply["lock_wait"]["holders"];
        return std::any_of(holders.begin(), holders.end(), [&](nlohmann::json& one) { return one["pid"] == pid; });
      },
      "status to name the holder of the lock");
  return apply;
}

TEST_CASE("readers do not queue behind DDL that waits for a long reader, on its table or on another", "[locks]") {
  SmallTree rig;
  const std::string statement = GENERATE(as<std::string>(), "ALTER TABLE b ADD c int", "TRUNCATE b");
  CAPTURE(statement);
  rig.start_with(R"(CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY, v text);
                    ALTER TABLE b ALTER v SET STORAGE EXTERNAL;
                    INSERT INTO b SELECT g, repeat('x', 1000000) FROM generate_series(1, 9) g)");
  Session report(rig.pg);
  const int64_t pid = report.number("SET application_name = report; BEGIN; SELECT pg_backend_pid() FROM b LIMIT 1");
  Session reader(rig.pg);
  reader.query("SET lock_timeout = '10s'");
  Repeater reads(5ms, [&] { reader.query("SELECT count(*) FROM a; SELECT count(*) FROM b"); });
  rig.source.sql("BEGIN; ALTER TABLE a ADD c int; " + statement + "; COMMIT");

  nlohmann::json apply = await_lock_holder(rig.tree, "pg", pid);
  CHECK(apply["table"] == "public.b");
  CHECK(apply["lock_wait"]["lock"] == "AccessExclusiveLock on public.b");
  nlohmann::json& holder = apply["lock_wait"]["holders"][0];
  CHECK(holder["role"] == "postgres");
  CHECK(holder["application"] == "report");
  CHECK(holder["transaction_seconds"] > 0);
  Session(rig.pg).query("SET lock_timeout = '10s'; SELECT count(*) FROM a; SELECT count(*) FROM b");
  reads.finish();

  report.query("COMMIT");
  rig.require_copies_equal();
  eventually([&] { return status_entry(rig.tree, "pg")["apply"]["lock_wait"].is_null(); }, "the wait to be over");
}

TEST_CASE("DDL gets through though some read of its table is always open, and is never left out", "[locks]") {
  SmallTree rig;
  rig.start_with("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)");
  Session one(rig.pg);
  Session other(rig.pg);
  // Each read outlasts the sink's first try.
  Repeater first(0ms, [&] { one.query("SELECT pg_sleep(1.5) FROM t"); });
  Repeater second(0ms, [&] { other.query("SELECT pg_sleep(1.1) FROM t"); });
  // The sink does not halt if the target refuses a storage option, so it must tell a refusal from a timeout.
  rig.source.sql("ALTER TABLE t SET (user_catalog_table = true)");
  rig.source.sql("ALTER TABLE t ADD c int");
  rig.tree.wait();
  first.finish();
  second.finish();
  rig.require_copies_equal();
  CHECK_THAT(rig.pg.sql("SELECT reloptions FROM pg_class WHERE relname = 't'"), Contains("user_catalog_table"));
}

TEST_CASE("status names who holds a row or a SQLite file, and counts changes by table", "[locks]") {
  SmallTree rig;
  rig.start_with("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0); CREATE TABLE u (id int)");
  Session clerk(rig.pg);
  const int64_t pid = clerk.number("BEGIN; UPDATE t SET n = 0 RETURNING pg_backend_pid()");
  rig.lite.for_each_row("BEGIN IMMEDIATE; SELECT 1", [&](sqlite3_stmt* /*row*/) {
    rig.source.sql("UPDATE t SET n = 1");
    nlohmann::json apply = await_lock_holder(rig.tree, "pg", pid);
    CHECK(apply["step"] == "applying changes");
    CHECK(apply["table"] == "public.t");
    CHECK(apply["lock_wait"]["lock"] == "a row lock in public.t");
    await_lock_holder(rig.tree, "lite", ::getpid());
    CHECK_THAT(rig.tree.await_error("pg", "a row lock in public.t"),
               Contains(fmt::format("pid {} (role postgres", pid)));
    CHECK_THAT(rig.tree.await_error("lite", "the write lock of"), Contains(fmt::format("pid {} ", ::getpid())));
    const Outcome status = rig.tree.call({"status"});
    CHECK(status.status == 1);
    CHECK_THAT(status.out, Contains("applying changes (public.t)"));
  });
  clerk.query("COMMIT");
  rig.source.sql("INSERT INTO u SELECT generate_series(1, 50)");
  rig.require_copies_equal();
  for (const char* sink : {"pg", "lite"}) {
    eventually(
        [&] {
          nlohmann::json node = status_entry(rig.tree, sink);
          std::map<std::string, int> changes;
          for (nlohmann::json& work : node["apply"]["tables"]) {
            if (work["apply_seconds"] > 0) changes[work["table"]] = work["changes"];
          }
          return node["healthy"] == true && changes == std::map<std::string, int>{{"public.t", 1}, {"public.u", 50}};
        },
        "the changes by table");
  }
}

TEST_CASE("a SQLite target's WAL stays bounded under short readers, and a long one is named", "[locks][slow]") {
  SmallTree rig;
  rig.tree.remove("pg");
  rig.start_with(R"(CREATE TABLE t (id int PRIMARY KEY, v text);
                    INSERT INTO t SELECT g, repeat('x', 3000) FROM generate_series(1, 2000) g)");
  // This writes about 480 MiB.
  const auto write = [&] {
    for (int round = 0; round < 60; ++round) {
      rig.source.sql(fmt::format("UPDATE t SET v = repeat(chr({}), 3000)", 'a' + round % 20));
      rig.tree.wait();
    }
  };
  const auto read = [&](std::chrono::milliseconds time) {
    rig.lite.for_each_row("SELECT id FROM t LIMIT 1",
                          [&](sqlite3_stmt* /*row*/) { std::this_thread::sleep_for(time); });
  };
  Repeater one(0ms, [&] { read(100ms); });
  Repeater other(0ms, [&] { read(130ms); });
  write();
  one.finish();
  other.finish();
  CHECK(std::filesystem::file_size(rig.tree.folder() / "lite.db-wal") < uint64_t{330} << 20U);

  const auto names_reader = [&] {
    return contains(status_entry(rig.tree, "lite")["warnings"].dump(), fmt::format("pid {} ", ::getpid()));
  };
  rig.lite.for_each_row("SELECT id FROM t LIMIT 1", [&](sqlite3_stmt* /*row*/) {
    write();
    eventually(names_reader, "a warning that names the reader");
  });
  eventually([&] { return !names_reader(); }, "the warning to go");
}

}  // namespace
}  // namespace fanlog::test
