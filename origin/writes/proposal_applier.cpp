#include "origin/writes/proposal_applier.h"

#include <algorithm>

#include "origin/writes/joined_proposal.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

// PostgreSQL slows every session's snapshots while a transaction has more than 64 subtransactions that have written.
constexpr size_t kMostGroups = 48;
constexpr size_t kGroupGrowth = 4;
// With a deadline, groups start at this size, so that little of the time is lost on one that fails.
constexpr size_t kFirstGroup = 128;

// Chooses how many proposals to try together.
class GroupSize {
 public:
  explicit GroupSize(size_t first) : size_(first) {}

  size_t get() const { return suspects_ > 0 ? (suspects_ + 1) / 2 : size_; }
  void note_failure(size_t tried) { suspects_ = tried; }
  void note_culprit() {
    suspects_ = 0;
    size_ = 1;
  }
  void note_success(size_t decided) {
    suspects_ -= std::min(suspects_, decided);
    size_ = decided * kGroupGrowth;
  }

 private:
  size_t size_;
  // One of so many next proposals is likely to fail.
  size_t suspects_ = 0;
};

}  // namespace

ProposalApplier::Delays ProposalApplier::decide(std::span<Candidate* const> candidates, Instant deadline) {
  Delays delays;
  std::vector<Candidate*> waiting(candidates.begin(), candidates.end());
  const bool has_deadline = deadline != Instant::max();
  const Instant::duration time_limit = has_deadline ? deadline - steady_now() : Instant::duration();
  GroupSize size(has_deadline ? kFirstGroup : SIZE_MAX);
  size_t groups = 0;
  for (size_t next = 0; next < waiting.size();) {
    const bool has_begun = next > 0 || !delays.empty();
    // Groups that have failed hold no lock. If their time counted, a slow source would get one proposal a round.
    if (has_deadline && !has_begun) deadline = steady_now() + time_limit;
    if (has_begun && has_deadline && (groups >= kMostGroups || steady_now() > deadline)) break;
    std::span<Candidate* const> group = std::span(waiting).subspan(next, std::min(size.get(), waiting.size() - next));
    // A proposal of several pieces is too large to be written again for another's fault.
    const auto large = std::ranges::find_if(group, [](const Candidate* one) { return one->first.is_continued; });
    group = group.first(std::max<size_t>(1, static_cast<size_t>(large - group.begin())));
    try {
      const size_t decided = decide_group(group, deadline);
      if (decided == 0) {
        size.note_failure(group.size());
        continue;
      }
      ++groups;
      next += decided;
      Candidate& last = *group[decided - 1];
      group.size() == 1 && !last.refusals.empty() ? size.note_culprit() : size.note_success(decided);
      if (last.refusals.empty() || !last.may_be_split()) continue;
      group = group.subspan(decided - 1, 1);
      --next;
      decide_parts(last);
      ++next;
    } catch (const WriteDelayed& delay) {
      if (group.size() > 1) {
        size.note_failure(group.size());
        continue;
      }
      const std::string sink = group.front()->sink;
      group.front()->is_decided = false;
      group.front()->refusals.clear();
      delays.emplace(sink, delay);
      const auto rest = waiting.begin() + static_cast<std::ptrdiff_t>(next);
      waiting.erase(std::remove_if(rest, waiting.end(), [&](const Candidate* one) { return one->sink == sink; }),
                    waiting.end());
      size.note_culprit();
    }
  }
  return delays;
}

size_t ProposalApplier::write(GroupWriter& writer, std::span<Candidate* const> group, Instant deadline) {
  std::vector<std::optional<Candidate::Refusal>> verdicts;
  session_.set_savepoint();
  try {
    verdicts = writer.write(group, deadline);
  } catch (const WriteRefused&) {
    has_failed_ = true;
    session_.roll_back_to_savepoint();
    throw;
  } catch (const WriteDelayed&) {
    session_.roll_back_to_savepoint();
    throw;
  }
  session_.release_savepoint();
  for (size_t i = 0; i < verdicts.size(); ++i) {
    group[i]->is_decided = true;
    if (verdicts[i]) group[i]->refusals = {std::move(*verdicts[i])};
  }
  return verdicts.size();
}

size_t ProposalApplier::decide_group(std::span<Candidate* const> group, Instant deadline) {
  if (group.size() == 1) {
    decide_alone(*group.front());
    return 1;
  }
  try {
    GroupWriter writer(session_, rights_, has_failed_ ? WriteManner::Merged : WriteManner::Hopeful, changes_at_once_);
    return write(writer, group, deadline);
  } catch (const WriteRefused&) {
    return 0;
  }
}

// A proposal is refused only for what the source says to its changes in their own order.
void ProposalApplier::decide_alone(Candidate& candidate) {
  const std::array group{&candidate};
  const bool is_large = candidate.first.is_continued || candidate.first.changes.size() > changes_at_once_;
  WriteManner manner = !has_failed_ ? WriteManner::Hopeful : is_large ? WriteManner::Merged : WriteManner::InOrder;
  while (!candidate.is_decided) {
    GroupWriter writer(session_, rights_, manner, changes_at_once_);
    try {
      write(writer, group, Instant::max());
    } catch (const WriteRefused& refusal) {
      const bool is_entangled = dynamic_cast<const Entangled*>(&refusal) != nullptr;
      const bool may_be_for_joining = is_entangled || writer.has_joined_effects();
      if (manner < WriteManner::InOrder && dynamic_cast<const Objection*>(&refusal) == nullptr) {
        manner = is_entangled ? WriteManner::OneByOne : WriteManner::InOrder;
      } else if (manner != WriteManner::OneByOne && may_be_for_joining) {
        manner = WriteManner::OneByOne;
      } else {
        candidate.refusals = {{refusal.reason(), refusal.what()}};
        candidate.is_decided = true;
      }
    }
  }
}

// The ledger has one entry for the whole, so all parts are decided in this transaction or none is.
void ProposalApplier::decide_parts(Candidate& candidate) {
  std::vector<Candidate> parts;
  for (Proposal& part : split_joined(candidate, rights_)) parts.push_back({candidate.sink, std::move(part)});
  if (parts.size() < 2) return;
  std::vector<Candidate*> pointers;
  pointers.reserve(parts.size());
  for (Candidate& part : parts) pointers.push_back(&part);
  session_.set_savepoint();
  if (const Delays delays = decide(pointers, Instant::max()); !delays.empty()) {
    session_.roll_back_to_savepoint();
    const Error& delay = delays.begin()->second;
    throw WriteDelayed(Remedy("{}", delay.remedy()), "{}", delay.cause());
  }
  session_.release_savepoint();
  candidate.refusals.clear();
  for (Candidate& part : parts) {
    if (part.refusals.empty()) continue;
    candidate.refusals.push_back(std::move(part.refusals.front()));
    candidate.refusals.back().part = std::move(part.first);
  }
}

}  // namespace fanlog
