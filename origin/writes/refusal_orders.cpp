#include "origin/writes/refusal_orders.h"

#include <algorithm>
#include <set>

#include "origin/writes/proposal_applier.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

constexpr size_t kRefusalsAtOnce = 64;
// The reply has to fit a message.
constexpr size_t kMostReplyLines = 1000;

Proposal read_kept_piece(WriteSession& session, uint64_t id, uint64_t index) {
  std::optional<Proposal> piece = session.read_refused_piece(id, index);
  if (!piece) throw Error("the source no longer has all of the refused write {}", id);
  return std::move(*piece);
}

Candidate read_kept(WriteSession& session, uint64_t id, const std::string& sink) {
  Candidate candidate{sink, read_kept_piece(session, id, 0)};
  candidate.first.is_joined = false;
  candidate.visit_rest = [&session, id](const Candidate::Visitor& visit) {
    for (uint64_t index = 1;; ++index) {
      const Proposal piece = read_kept_piece(session, id, index);
      visit(piece);
      if (!piece.is_continued) return;
    }
  };
  return candidate;
}

// Takes those out of `chosen` that it has dealt with, and returns the ids of those that were applied.
std::vector<uint64_t> retry_some(std::map<uint64_t, std::string>& chosen, WriteSession& session,
                                 ProposalApplier applier, Instant deadline, std::vector<std::string>& lines) {
  std::map<uint64_t, Candidate> candidates;
  std::vector<Candidate*> pointers;
  pointers.reserve(chosen.size());
  for (const auto& [id, sink] : chosen) pointers.push_back(&(candidates[id] = read_kept(session, id, sink)));
  const ProposalApplier::Delays delays = applier.decide(pointers, deadline);
  std::vector<uint64_t> applied;
  for (const auto& [id, candidate] : candidates) {
    const auto delay = delays.find(candidate.sink);
    if (!candidate.is_decided && delay == delays.end()) continue;
    chosen.erase(id);
    if (!candidate.is_decided) {
      lines.push_back(fmt::format("{}: {} cannot be tried now: {}", candidate.sink, id, delay->second.what()));
    } else if (!candidate.refusals.empty()) {
      lines.push_back(fmt::format("{}: {} is refused again: {}", candidate.sink, id, candidate.refusals[0].detail));
    } else {
      applied.push_back(id);
    }
  }
  return applied;
}

}  // namespace

ControlReply order_refused_writes(const ControlRequest& request, WriteSession& session, WriteRights& rights,
                                  size_t changes_at_once, std::chrono::milliseconds time_limit) {
  ControlReply reply;
  std::set<uint64_t> unfound(request.writes.begin(), request.writes.end());
  const auto is_spared = [&](const auto& entry) {
    if (!request.sinks.empty() && std::ranges::count(request.sinks, entry.second) == 0) return true;
    return !request.writes.empty() && unfound.erase(entry.first) == 0;
  };
  // Overwritten values are brought back only by their ids.
  const bool takes_overwritten = !request.writes.empty() || request.kind != ControlRequest::Kind::RetryWrites;
  std::map<uint64_t, std::string> chosen;
  for (uint64_t after = 0;;) {
    session.begin();
    if (chosen.empty() && (request.writes.empty() || unfound.upper_bound(after) != unfound.end())) {
      if (!request.writes.empty()) after = *unfound.upper_bound(after) - 1;
      chosen = session.list_refused(after, kRefusalsAtOnce, takes_overwritten);
      if (chosen.empty()) break;
      after = chosen.rbegin()->first;
      std::erase_if(chosen, is_spared);
    } else if (chosen.empty()) {
      break;
    }
    std::vector<uint64_t> done;
    if (request.kind == ControlRequest::Kind::RetryWrites) {
      done = retry_some(chosen, session, {session, rights, changes_at_once}, steady_now() + time_limit, reply.lines);
    } else {
      for (const auto& entry : std::exchange(chosen, {})) done.push_back(entry.first);
    }
    if (!done.empty()) session.forget_refused(done);
    session.commit("");
    reply.total_bytes += done.size();
    if (reply.lines.size() <= kMostReplyLines) continue;
    reply.lines.resize(kMostReplyLines);
    reply.lines.emplace_back("further writes were not applied either");
  }
  session.roll_back();
  for (const uint64_t id : unfound)
    reply.lines.push_back(fmt::format("{} is not among the refused writes of those sinks", id));
  return reply;
}

}  // namespace fanlog
