// What the operator's commands say and do about local writes.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/e2e/rig/small_tree.h"
#include "tests/e2e/rig/status_json.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

constexpr const char* kNotes =
    "CREATE TABLE note (id int PRIMARY KEY, body text); INSERT INTO note VALUES (1, 'first')";

nlohmann::json await_writes(const Tree& tree, const std::string& sink, const std::string& field, int count) {
  return await_status(tree, sink, [&](const auto& node) { return node.at("writes").at(field) == count; },
                      {"--node", sink});
}

TEST_CASE_METHOD(SmallTree, "check, plan and activate refuse a written table without a key, by name", "[writes]") {
  start_with(std::string(kNotes) + "; CREATE TABLE visit (at date)");
  CHECK(nodes_in_status(tree).at("lite").at("writes").is_null());
  CHECK(tree.call({"conflicts", "--retry", "all"}).status == 2);
  tree.node("lite").settings = "writes = ['public.*']";
  tree.save();
  for (const auto& [words, status] :
       std::vector<std::pair<Tree::Words, int>>{{{"check"}, 1}, {{"plan", "lite"}, 1}, {{"activate"}, 2}}) {
    const Outcome outcome = tree.call(words);
    CHECK(outcome.status == status);
    CHECK_THAT(outcome.said(), Contains("table public.visit cannot be in `writes`: it has no key"));
  }
  tree.node("lite").settings = "writes = ['public.note']";
  CHECK_THAT(tree.activate(), Contains("warning: lite: no sequence feeds the key id of table public.note"));
  const nlohmann::json tables = nlohmann::json::parse(tree.run({"plan", "lite", "--json"})).at("tables");
  CHECK((tables[0].at("local_writes") == "sent" && tables[1].at("local_writes") == "unguarded"));
}

TEST_CASE_METHOD(SmallTree, "wait and status cover local commits, also those that the source holds up", "[writes]") {
  tree.node("hq").settings = "seal = true";
  set_sink_rules("writes = ['public.note']\nstall_after = '3s'");
  start_with(kNotes);
  for (int id = 2; id <= 4; ++id) {
    lite.sql(fmt::format("INSERT INTO note VALUES ({}, 'of lite')", id));
    pg.sql(fmt::format("INSERT INTO note VALUES ({}, 'of pg')", -id));
    tree.wait();
    CHECK(on_targets("SELECT count(*) FROM note") == std::to_string(2 * id - 1));
  }

  Session holder(source);
  holder.sql("BEGIN; SELECT * FROM note WHERE id = 1 FOR UPDATE");
  lite.sql("UPDATE note SET body = 'held up' WHERE id = 1");
  const Outcome waited = tree.call({"wait", "lite", "--timeout", "3s"});
  CHECK(waited.status == 1);
  CHECK_THAT(waited.err, Contains("lite has 1 local commits pending"));
  const nlohmann::json stuck = await_status(tree, "lite", [](const auto& node) {
    return node.at("writes").at("overdue") == true && node.at("healthy") == false;
  });
  CHECK(stuck.at("writes").at("pending") == 1);
  CHECK_THAT(tree.call({"status"}).out, Contains("lite: 1 local commit pending, the oldest for"));
  pg.sql("INSERT INTO note VALUES (9, 'not held up')");
  tree.wait({"pg"});
  CHECK(source.sql("SELECT body FROM note WHERE id = 9") == "not held up");

  holder.sql("COMMIT");
  tree.wait();
  CHECK(on_targets("SELECT body FROM note WHERE id = 1") == "held up");
  CHECK(await_writes(tree, "lite", "pending", 0).at("writes").at("oldest_seconds") == 0);
}

TEST_CASE_METHOD(SmallTree, "conflicts lists refused writes, and retries or dismisses them", "[writes]") {
  set_sink_rules("writes = ['public.note']");
  start_with(kNotes);
  tree.stop("hub");
  source.sql("UPDATE note SET body = 'theirs'; INSERT INTO note VALUES (2, 'theirs')");
  lite.sql("UPDATE note SET body = 'mine\x1b'");
  pg.sql("INSERT INTO note VALUES (2, NULL)");
  tree.launch("hub");
  tree.wait();
  CHECK(await_writes(tree, "lite", "refused", 1).at("healthy") == true);
  CHECK_THAT(tree.call({"status"}).out, Contains("lite: warning: the source has refused 1 of its local commits"));

  const nlohmann::json listing = nlohmann::json::parse(tree.run({"conflicts", "lite", "--json"}));
  REQUIRE(listing.at("refused").size() == 1);
  const nlohmann::json& refused = listing.at("refused")[0];
  CHECK(refused.at("reason") == "conflict");
  CHECK(refused.at("changes") == nlohmann::json::parse(R"([{"table": "public.note", "operation": "update",
      "before": {"id": "1", "body": "first"}, "after": {"id": "1", "body": "mine\u001b"}}])"));
  const std::string text = tree.run({"conflicts"});
  CHECK_THAT(
      text, Contains("insert public.note: id='2', body=NULL") && Contains("hq: 2 refused writes") && !Contains("\x1b"));

  const std::string id = refused.at("id").dump();
  for (const Tree::Words& words : std::vector<Tree::Words>{{"conflicts", "--retry", "first"},
                                                           {"conflicts", "--dismiss", "all,1"},
                                                           {"conflicts", "--retry", id, "--dismiss", id}}) {
    CHECK(tree.call(words).status == 2);
  }
  CHECK(tree.call({"conflicts", "--dismiss", id, "pg"}).status == 1);
  const Outcome again = tree.call({"conflicts", "--retry", id});
  CHECK(again.status == 1);
  CHECK_THAT(again.out, Contains("refused again"));

  // A stopped origin's source is read directly.
  tree.stop("hq");
  CHECK_THAT(tree.run({"conflicts", "pg"}), Contains("insert public.note: id='2', body=NULL"));
  tree.launch("hq");
  source.sql("UPDATE note SET body = 'first' WHERE id = 1");
  tree.run({"conflicts", "lite", "--retry", "all"});
  tree.wait();
  CHECK(on_targets("SELECT body FROM note WHERE id = 1") == "mine\x1b");
  await_writes(tree, "lite", "refused", 0);

  // The record outlives the last `writes`.
  set_sink_rules("");
  tree.activate();
  CHECK_THAT(tree.run({"conflicts"}), Contains("hq: 1 refused write."));
  tree.run({"conflicts", "--dismiss", "all"});
  require_copies_equal();
}

}  // namespace
}  // namespace fanlog::test
