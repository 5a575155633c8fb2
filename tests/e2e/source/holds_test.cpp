// Status names the transaction that holds the source or the origin up.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/status_json.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

TEST_CASE("status names the transaction that keeps the slot from being made", "[lag]") {
  SmallTree small;
  const bool polls = GENERATE(false, true);
  if (polls) small.tree.node("hq").settings = "ddl = 'poll'";
  small.source.sql("CREATE TABLE t (id int PRIMARY KEY)");
  Session holder(small.source);
  const std::string pid = holder.sql("SELECT pg_backend_pid()");
  holder.query(fmt::format("BEGIN; SELECT pg_current_xact_id(); {}", polls ? "PREPARE TRANSACTION 'it''s'" : ""));
  small.tree.start();
  const std::string name = polls ? "the prepared transaction 'it''s'" : "the transaction of pid " + pid;
  const std::string words = await_words(small.tree, "hq", name);
  holder.query(polls ? "COMMIT PREPARED 'it''s'" : "COMMIT");
  CHECK_THAT(words, Contains("role postgres") && Contains(polls ? " ago)" : "open for "));
  small.require_copies_equal();
}

TEST_CASE("status names the transaction for which the source retains its WAL", "[lag]") {
  PostgresServer sources("max_wal_size = 32MB\nmin_wal_size = 32MB");
  SmallTree small(sources);
  small.start_with("CREATE TABLE t (id int PRIMARY KEY)");
  small.source.sql("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'forgotten'");
  for (int id = 2; id < 6; ++id) small.source.sql(fmt::format("SELECT pg_switch_wal(); INSERT INTO t VALUES ({})", id));
  CHECK_THAT(await_words(small.tree, "hq", "cannot advance"),
             Contains("the source retains") && Contains("the prepared transaction 'forgotten' (role postgres"));
  small.source.sql("ROLLBACK PREPARED 'forgotten'");
}

TEST_CASE("status names the commit that a load waits to see", "[lag]") {
  PostgresServer sources("synchronous_standby_names = 'absent'\nsynchronous_commit = local");
  SmallTree small(sources);
  small.start_with("CREATE TABLE t (id int PRIMARY KEY)");
  const Process writer({.words = {postgres_program("psql"), "-X", "-c", "SET synchronous_commit = on", "-c",
                                  "INSERT INTO t VALUES (1)", small.source.url()}});
  std::string pid;
  const auto is_held = [&] {
    pid = small.source.sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
    return !pid.empty();
  };
  eventually(is_held, "the commit to wait for its standby");
  small.tree.run({"reload", "lite"});
  CHECK_THAT(await_words(small.tree, "hq", "loads and audits wait"), Contains("pid " + pid + " (role postgres"));
  small.source.sql(fmt::format("SELECT pg_cancel_backend({})", pid));
  small.require_copies_equal();
}

}  // namespace
}  // namespace fanlog::test
