// Each proposal is applied once, whatever is sent again, and refusals stay on record.
#include "origin/writes/ledger.h"

#include <catch2/catch.hpp>

#include "origin/postgres/writes/write_tables.h"
#include "origin/writes/refusal_orders.h"
#include "tests/origin/writes/written_source.h"

namespace fanlog::test {
namespace {

struct Tally : WrittenSource {
  Tally()
      : WrittenSource(R"(CREATE TABLE tally (id int PRIMARY KEY, n int CHECK (n >= 0));
                         INSERT INTO tally VALUES (1, 0))") {
    for (const char* sink : {"east", "west"}) rules(sink).table_rules["public.tally"].counters = {"n"};
    describe();
  }

  static Edit adding(int amount) { return updating("tally", 1, {{"n", "0", std::to_string(amount)}}); }
  void count(int proposals) {
    for (int i = 0; i < proposals; ++i) commit("east", {adding(1)});
  }
  int64_t total() { return application.number("SELECT n FROM tally"); }

  ControlReply order(ControlRequest::Kind kind, std::vector<uint64_t> ids, std::vector<std::string> sinks = {}) {
    return order_refused_writes({.kind = kind, .sinks = std::move(sinks), .writes = std::move(ids)}, *session, rights,
                                limits.changes_at_once, std::chrono::milliseconds(0));
  }
};

TEST_CASE_METHOD(Tally, "a backlog that is slow to read is still decided many proposals at a time", "[writes]") {
  count(3);
  read_by = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  decide(read_by);
  CHECK(total() == 3);
}

TEST_CASE_METHOD(Tally, "what is sent again gets a receipt and is not applied again", "[writes]") {
  count(1100);
  const Outbox backup = outboxes["east"];
  decide();
  outboxes["east"] = backup;
  count(3);
  reconnect();
  decide();
  CHECK(total() == 1103);
  CHECK(outboxes["east"].pending.empty());

  count(2);
  const Outbox whole = outboxes["east"];
  outboxes["east"].pending.erase(outboxes["east"].pending.begin());
  CHECK(decide().out_of_turn.size() == 1);
  CHECK(total() == 1103);
  outboxes["east"] = whole;
  decide();
  CHECK(total() == 1105);
}

TEST_CASE_METHOD(Tally, "a receipt does not go back when decided proposals come again in parts", "[writes]") {
  count(4);
  const std::vector<Proposal> sent = outboxes["east"].pending;
  decide();
  outboxes["east"] = {.pending = {sent[0], sent[1]}, .under_way = 2};
  const RoundOutcome first_part = decide();
  CHECK(first_part.receipts.empty());
  CHECK(first_part.finished.size() == 1);
  outboxes["east"] = {.pending = {sent[2], sent[3]}};
  CHECK(decide().receipts.at(0).id == sent[3].id);
  CHECK(total() == 4);
}

TEST_CASE_METHOD(Tally, "a restored copy's commits are told from those that were applied", "[writes]") {
  count(4);
  const std::vector<Proposal> old = outboxes["east"].pending;
  decide();
  // The copy now joins its first two commits, and so numbers the others anew.
  outboxes["east"] = {};
  for (const auto& [first, last] : {std::pair<size_t, size_t>(0, 1), {2, 2}, {3, 3}}) {
    Proposal again = old[first];
    const ProposalId previous = first == 0 ? ProposalId() : outboxes["east"].pending.back().id;
    again.last_stamp = old[last].stamp;
    again.id = next_id(previous, again.stamp, again.last_stamp);
    again.previous_chain = previous.chain;
    outboxes["east"].pending.push_back(again);
    if (first == 2) continue;
    // The fork must be remembered from one transaction to the next.
    const Outbox unsettled = outboxes["east"];
    decide();
    outboxes["east"] = unsettled;
  }
  commit("east", {adding(100)});
  decide();
  CHECK(total() == 104);
  CHECK(refusals() == "east|restored");
  CHECK(outboxes["east"].pending.empty());
}

TEST_CASE_METHOD(Tally, "nothing is doubled once the ledger has forgotten its start", "[writes]") {
  limits.ledger_length = 8;
  Outbox everything;
  for (int round = 0; round < 6; ++round) {
    count(10);
    std::ranges::copy(outboxes["east"].pending, std::back_inserter(everything.pending));
    decide();
  }
  CHECK(application.number("SELECT count(*) FROM fanlog.write_ledger") <= 3);
  if (GENERATE(false, true)) {
    session->begin();
    adopt_heads(*session, encode_heads(read_heads(*session)));
    session->commit("");
  }

  outboxes["east"] = everything;
  count(1);
  decide_all();
  CHECK(total() == 61);
  CHECK(refusals().empty());

  outboxes["east"] = {.pending = {everything.pending.begin(), everything.pending.begin() + 2}};
  commit("east", {adding(100)}).time = INT64_MAX;
  decide_all();
  CHECK(total() == 161);
  CHECK(refusals() == "east|restored\neast|restored");
}

TEST_CASE_METHOD(Tally, "a commit that the ledger has forgotten is not doubled under a later number", "[writes]") {
  count(1);
  Proposal again = outboxes["east"].pending.at(0);
  decide();
  session->begin();
  adopt_heads(*session, encode_heads(read_heads(*session)));
  session->commit("");

  outboxes["east"] = {};
  const ProposalId first = commit("east", {adding(10)}).id;
  if (GENERATE(false, true)) decide_all();
  again.id = next_id(first, again.stamp, again.last_stamp);
  again.previous_chain = first.chain;
  outboxes["east"].pending.push_back(again);
  commit("east", {adding(100)}).time = INT64_MAX;
  decide_all();
  CHECK(total() == 101);
  CHECK(refusals() == "east|restored\neast|restored");
}

TEST_CASE_METHOD(Tally, "refused writes are kept whole, listed, tried again and dismissed", "[writes]") {
  using Kind = ControlRequest::Kind;
  piece_changes = 2;
  commit("east", {adding(1), adding(1), adding(1), adding(-10), adding(1)});
  commit("east", {adding(-1000)});
  commit("west", {adding(1)}).problem = "it has a value that cannot be sent";
  for (int i = 0; i < 70; ++i) commit("west", {adding(-1)});
  decide();
  CHECK(total() == 0);
  CHECK(session->count_refused() == std::map<std::string, uint64_t>{{"east", 2}, {"west", 71}});
  pg::Connection connection(database.url());
  const RefusedWritePage page = pg_source::WriteTables(connection, "fanlog_hq").read_refused_page({"east"}, 0);
  REQUIRE(page.size() == 2);
  CHECK(page[0].change_count == 5);
  CHECK(page[0].proposal.changes.size() == 2);

  sql("UPDATE tally SET n = 100");
  const ControlReply of_east = order(Kind::RetryWrites, {1, 2, 3, 999}, {"east"});
  CHECK(of_east.total_bytes == 1);
  CHECK(of_east.lines.size() == 3);
  CHECK(total() == 94);
  CHECK(order(Kind::RetryWrites, {}).total_bytes == 70);
  CHECK(total() == 24);
  CHECK(refusals() == "east|constraint\nwest|value");
  CHECK(order(Kind::DismissWrites, {}, {"west"}).total_bytes == 1);
  CHECK(sql("SELECT id FROM fanlog.conflict_piece") == "2");
}

}  // namespace
}  // namespace fanlog::test
