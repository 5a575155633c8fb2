#include "origin/writes/proposal_round.h"

#include <deque>

#include "origin/writes/ledger.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

// Sinks take turns with so many proposals each, so that all get on if the round runs out of time.
constexpr size_t kProposalsInTurn = 16;

constexpr const char* kDoubtfulDetail =
    "the copy was restored from a backup, and the source may have applied some or all of these changes already";

std::vector<Candidate> list_candidates(ProposalBatch& batch) {
  std::vector<Candidate> candidates;
  bool is_first = true;
  size_t pieces = 0;
  while (std::optional<Proposal> piece = batch.next()) {
    ++pieces;
    if (!std::exchange(is_first, !piece->is_continued)) continue;
    Candidate& candidate = candidates.emplace_back(Candidate{batch.sink(), std::move(*piece)});
    if (!candidate.first.is_continued) continue;
    candidate.visit_rest = [&batch, pieces](const Candidate::Visitor& visit) {
      batch.rewind();
      for (size_t passed = 0; passed < pieces; ++passed) batch.next();
      for (bool goes_on = true; goes_on;) {
        const std::optional<Proposal> next = batch.next();
        if (!next) throw Error("a proposal of {} lacks its last piece", batch.sink());
        goes_on = next->is_continued;
        visit(*next);
      }
    };
  }
  return candidates;
}

}  // namespace

struct ProposalRound::SinkWork {
  ProposalBatch& batch;
  SinkLedger ledger;
  std::vector<Candidate> candidates;
  std::vector<Standing> standings;
  std::vector<Candidate*> fresh;
};

void ProposalRound::examine(SinkWork& work) {
  std::vector<const Proposal*> proposals;
  proposals.reserve(work.candidates.size());
  for (const Candidate& candidate : work.candidates) proposals.push_back(&candidate.first);
  work.standings =
      work.ledger.examine(proposals, {work.batch.settled(), work.batch.newest(), has_left_horizon_[work.batch.sink()]});
  for (size_t i = 0; i < work.standings.size(); ++i) {
    if (work.standings[i] == Standing::New) work.fresh.push_back(&work.candidates[i]);
    if (work.standings[i] == Standing::Doubtful) work.candidates[i].refusals = {{"restored", kDoubtfulDetail}};
  }
}

RoundOutcome ProposalRound::decide(const std::vector<std::unique_ptr<ProposalBatch>>& batches, Instant deadline) {
  const Instant begun = steady_now();
  std::vector<std::string> keys;
  keys.reserve(batches.size());
  for (const auto& batch : batches) keys.push_back(SinkLedger::head_key(batch->sink()));
  LedgerRecords heads = session_.read_records(keys);

  std::deque<SinkWork> works;
  size_t longest = 0;
  for (const auto& batch : batches) {
    SinkLedger ledger(session_, batch->sink(), heads[SinkLedger::head_key(batch->sink())], limits_.ledger_length);
    examine(works.emplace_back(SinkWork{*batch, std::move(ledger), list_candidates(*batch)}));
    longest = std::max(longest, works.back().fresh.size());
  }
  std::vector<Candidate*> fresh;
  for (size_t turn = 0; turn < longest; turn += kProposalsInTurn) {
    for (const SinkWork& work : works) {
      for (size_t i = turn; i < std::min(turn + kProposalsInTurn, work.fresh.size()); ++i) {
        fresh.push_back(work.fresh[i]);
      }
    }
  }

  if (deadline != Instant::max()) deadline += steady_now() - begun;
  RoundOutcome outcome;
  outcome.delays = ProposalApplier(session_, rights_, limits_.changes_at_once).decide(fresh, deadline);
  LedgerRecords records;
  for (SinkWork& work : works) conclude(work, records, outcome);
  if (!records.empty()) session_.write_records(records);
  return outcome;
}

void ProposalRound::conclude(SinkWork& work, LedgerRecords& records, RoundOutcome& outcome) {
  Receipt receipt{.sink = work.batch.sink()};
  size_t done = 0;
  for (; done < work.standings.size(); ++done) {
    const Standing standing = work.standings[done];
    const Candidate& candidate = work.candidates[done];
    if (standing == Standing::OutOfTurn) outcome.out_of_turn.push_back(&work.batch);
    if (standing == Standing::OutOfTurn || (standing == Standing::New && !candidate.is_decided)) break;
    if (standing == Standing::Deferred) continue;
    // A sink that is promoted takes the last receipt for all that was decided, so none may go back while the sink has
    // the later proposals too. Their receipt will cover this one.
    const uint64_t latest = work.ledger.latest().number;
    if (standing == Standing::Decided && candidate.first.id.number < latest && latest <= work.batch.newest()) continue;
    receipt.id = candidate.first.id;
    if (standing == Standing::Decided) continue;
    work.ledger.enter(candidate.first);
    if (candidate.refusals.empty()) continue;
    for (const Candidate::Refusal& refusal : candidate.refusals) keep(candidate, refusal);
    outcome.refused[candidate.sink] += candidate.refusals.size();
    receipt.refused.push_back(candidate.first.id.number);
  }
  work.ledger.save(records);
  if (done == work.candidates.size()) outcome.finished.push_back(&work.batch);
  if (receipt.id.number != 0) outcome.receipts.push_back(std::move(receipt));
}

void ProposalRound::keep(const Candidate& candidate, const Candidate::Refusal& refusal) {
  const uint64_t id = session_.keep_refused({.sink = candidate.sink,
                                             .reason = refusal.reason,
                                             .detail = refusal.detail,
                                             .proposal = refusal.part.value_or(candidate.first)});
  if (refusal.part || !candidate.first.is_continued) return;
  uint64_t index = 0;
  candidate.visit_rest([&](const Proposal& piece) { session_.keep_refused_piece(id, ++index, piece); });
}

}  // namespace fanlog
