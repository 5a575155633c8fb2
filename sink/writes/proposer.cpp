#include "sink/writes/proposer.h"

#include <algorithm>
#include <set>

#include "relay/proposals/block_request.h"
#include "sink/writes/proposal_log.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kLongestTurn = 500ms;
// No target tells of a commit, so the outbox is polled: often while applications write, and else more rarely.
constexpr std::chrono::milliseconds kBusyOutboxPoll = 10ms;
constexpr std::chrono::milliseconds kIdleOutboxPoll = 100ms;
constexpr std::chrono::seconds kBusyOutboxTime = 2s;
constexpr std::chrono::seconds kPatienceWithReceipts = 10s;
constexpr std::chrono::seconds kLongestPatienceWithReceipts = 10min;
constexpr std::chrono::seconds kShowWaitingRowsAfter = 15s;

// These are subjects of troubles.
constexpr const char* kReceiptsSubject = "receipts";
constexpr const char* kTablesSubject = "tables";
constexpr const char* kBlocksSubject = "blocks";
constexpr const char* kWaitingRowsSubject = "waiting rows";
constexpr const char* kBusyRowsSubject = "busy rows";

void show_problems(Troubles& troubles, const char* subject, const std::vector<std::string>& problems) {
  if (problems.empty()) return troubles.cure(Activity::Writes, subject);
  troubles.raise({Activity::Writes, subject, Severity::Error, join(problems, "; ")});
}

}  // namespace

Proposer::Proposer(Node& node, std::string sink, std::string stream, WriteMemory& memory)
    : node_(node),
      sink_(std::move(sink)),
      stream_(std::move(stream)),
      signals_(node.queue(stream_).signals()),
      memory_(memory),
      patience_(kPatienceWithReceipts) {}

void Proposer::note_opening(const TargetState& state) {
  cursor_.clear();
  durable_ = generation_ = 0;
  report_.looked_from = 0;
  const ProposalLog* log = state.writes.log();
  if (log == nullptr) report_ = {};
  if (log == nullptr || is_within_proposal_ || !log->has(sent_)) memory_.must_resend = true;
}

bool Proposer::work(TargetState& state, bool is_current) {
  ProposalLog* log = state.writes.log();
  if (log == nullptr) return false;
  if (!outgoing_) outgoing_.emplace(node_, sink_, stream_);
  state.commit();
  // A backlog goes before the outcomes of its first commits, so that the origin is not kept waiting for the rest.
  const Instant end_of_turn = steady_now() + kLongestTurn;
  bool has_more = false;
  do {
    has_more = take(state);
    // A number that was sent must never stand for another commit, as it could if a crash undid the numbering.
    if (!log->empty() && durable_ < log->newest().number) {
      state.flush();
      durable_ = log->newest().number;
    }
    watch_receipts(*log, is_current);
    send(*log);
  } while (has_more && outgoing_->has_room() && steady_now() < end_of_turn);
  if (std::exchange(generation_, state.writes.generation()) != state.writes.generation() || block_check_.due()) {
    ask_for_blocks(state);
    show_troubles(state);
  }
  return has_more;
}

bool Proposer::take(TargetState& state) {
  bool has_more = false;
  if (state.writes.has_written_tables() && state.session.target().local_writes()->has_commits()) {
    has_more = state.writes.take_commits();
    state.commit();
    taken_at_ = steady_now();
  }
  if (has_more) return true;
  report_.looked_from = state.session.committed_progress().position.frame;
  if (std::exchange(has_passed_marker_, false)) {
    awaited_ = state.writes.log()->newest().number;
    has_news_ = true;
  }
  return false;
}

void Proposer::watch_receipts(const ProposalLog& log, bool is_current) {
  has_news_ |= report_.settled < awaited_ && log.settled().number >= awaited_;
  const bool has_settled = std::exchange(report_.settled, log.settled().number) != log.settled().number;
  const bool was_empty = std::exchange(oldest_time_, log.empty() ? 0 : log.oldest_time()) == 0;
  report_.newest = log.newest().number;
  if (has_settled || (log.empty() && !was_empty)) {
    signals_.troubles().cure(Activity::Writes, kReceiptsSubject);
    patience_ = kPatienceWithReceipts;
    delivered_at_.reset();
  }
  if (log.empty()) {
    memory_.lifts_rows = false;
    memory_.tables_hiding_changes.clear();
    return;
  }
  if (has_settled || was_empty) {
    const std::shared_ptr<const ActiveTopology> active = node_.active_topology();
    signals_.troubles().raise({Activity::Writes, kReceiptsSubject, Severity::Error,
                               "transactions that were committed on this copy wait for the source's answer"},
                              active->topology.node(sink_).stall_after);
  }
  if (!is_current || !outgoing_->is_delivered()) return delivered_at_.reset();
  if (!delivered_at_) delivered_at_ = steady_now();
  if (steady_now() - *delivered_at_ < patience_) return;
  log::debug("sending the writes from number {} on again, as their receipts have not come", report_.settled + 1);
  patience_ = std::min(2 * patience_, kLongestPatienceWithReceipts);
  memory_.must_resend = true;
}

void Proposer::restart(const ProposalLog& log) {
  outgoing_->restart(log.settled());
  sent_ = log.settled();
  is_within_proposal_ = memory_.must_resend = false;
  cursor_.clear();
  delivered_at_.reset();
}

void Proposer::send(ProposalLog& log) {
  if (log.empty()) return;
  // Receipts for an earlier sending may have overtaken this one.
  if (memory_.must_resend || outgoing_->needs_restart() || sent_.number < log.settled().number) restart(log);
  const uint64_t newest = log.newest().number;
  if (sent_.number == newest) return;
  while (outgoing_->has_room()) {
    const std::unique_ptr<Chunk> chunk = log.next_chunk(cursor_, sent_.number + 1);
    if (!chunk) break;
    for (const StoredPiece& piece : chunk->pieces()) {
      if (piece.head.id.number <= sent_.number) continue;
      outgoing_->add(log.proposal_of(piece), newest);
      is_within_proposal_ = piece.head.is_continued;
      if (!is_within_proposal_) sent_ = piece.head.id;
    }
  }
  outgoing_->flush();
}

// A request stands until it is answered, as the origin repeats its answer and each new one would use up another block.
void Proposer::ask_for_blocks(const TargetState& state) {
  std::vector<std::string> wanted;
  if (state.writes.has_written_tables()) wanted = state.session.target().local_writes()->wanted_blocks();
  auto& attempts = memory_.block_attempts;
  std::erase_if(attempts, [&](const auto& one) { return std::ranges::count(wanted, one.first) == 0; });
  std::vector<BlockRequest> requests;
  for (const std::string& sequence : wanted) {
    WriteMemory::BlockAttempt& asked = attempts[sequence];
    if (asked.attempt == 0) asked.attempt = runtime().random_id();
    const uint64_t count = state.session.target().local_writes()->block_size(sequence);
    requests.push_back(sign_block_request({sequence, asked.attempt, count}, stream_, sink_, node_.key()));
  }
  has_news_ |= std::exchange(report_.block_requests, requests) != requests;
}

void Proposer::show_troubles(const TargetState& state) {
  Troubles& troubles = signals_.troubles();
  std::vector<std::string> problems;
  for (const auto& [id, view] : state.scheme.tables()) {
    if (!view->write_problem.empty()) problems.push_back(view->write_problem);
  }
  show_problems(troubles, kTablesSubject, problems);
  problems.clear();
  for (const auto& [sequence, asked] : memory_.block_attempts) {
    if (!asked.failure.empty()) problems.push_back("it gets no more keys: " + asked.failure);
  }
  show_problems(troubles, kBlocksSubject, problems);
  if (const std::vector<std::string>& tables = memory_.tables_hiding_changes; tables.empty()) {
    troubles.cure(Activity::Writes, kBusyRowsSubject);
  } else {
    troubles.raise({Activity::Writes, kBusyRowsSubject, Severity::Error,
                    fmt::format("rows of {} do not show all of the source's changes, as they are written on this copy "
                                "without a pause",
                                join(tables, ", ")),
                    "If a trigger counts in a column of theirs, add that column to `counters`"},
                   kShowWaitingRowsAfter);
  }
  const size_t waiting = state.writes.waiting_rows();
  if (waiting == 0) return troubles.cure(Activity::Writes, kWaitingRowsSubject);
  troubles.raise({Activity::Writes, kWaitingRowsSubject, Severity::Error,
                  fmt::format("{} of the source's rows are not shown yet, as they collide with rows that were written "
                              "on this copy and wait for the source's answer",
                              waiting)},
                 kShowWaitingRowsAfter);
}

void Proposer::await_activity(const TargetState& state, uint64_t activity, std::chrono::milliseconds patience,
                              bool may_poll) {
  if (!state.writes.has_written_tables() || !may_poll) {
    signals_.await_activity(activity, patience);
    return;
  }
  const Instant end = steady_now() + patience;
  do {
    const auto poll = steady_now() - taken_at_ < kBusyOutboxTime ? kBusyOutboxPoll : kIdleOutboxPoll;
    signals_.await_activity(activity, std::min(poll, patience));
  } while (signals_.activity() == activity && steady_now() < end &&
           !state.session.target().local_writes()->has_commits());
}

WriteReport Proposer::report() const {
  WriteReport report = report_;
  if (oldest_time_ != 0) report.oldest_seconds = seconds_since(oldest_time_);
  return report;
}

}  // namespace fanlog
