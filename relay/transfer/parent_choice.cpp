#include "relay/transfer/parent_choice.h"

#include <algorithm>

#include "support/error.h"

namespace fanlog::link {
namespace {

const FetchFailure* failure_of(const ParentState& parent_state, LaneId lane) {
  const auto found = parent_state.failures.find(lane);
  return found == parent_state.failures.end() ? nullptr : &found->second;
}

bool has_other_stream(const Offer& offer, const Need& need) {
  return need.epoch != 0 && offer.find(kLiveLane) != nullptr && !is_same_stream(offer.epoch, need.epoch);
}

FrameNumber start_in(const OfferedLane& lane, const Need& need, const FetchFailure* failure) {
  const FrameNumber start =
      readable_frame_format() == kOldestFrameFormat ? std::max(lane.start, lane.format_1_from) : lane.start;
  const FrameNumber oldest = std::max(lane.first, std::min(start, lane.next - 1));
  const bool oldest_fails =
      failure != nullptr && failure->frame >= oldest && failure->kind != FetchFailure::Kind::Uncovered;
  if (need.start == Need::Start::AtNext) {
    return need.wants_earlier && !oldest_fails ? std::min(oldest, need.next) : need.next;
  }
  return need.start == Need::Start::AtOldest && !oldest_fails ? oldest : lane.next - 1;
}

Fitness fitness_after(FetchFailure::Kind failure, const Need& need) {
  if (failure == FetchFailure::Kind::Invalid) return Fitness::Unknown;
  if (failure != FetchFailure::Kind::Uncovered) return Fitness::Unable;
  return need.takes_partial ? Fitness::Partial : Fitness::Unknown;
}

Fitness fitness_at(FrameNumber from, const OfferedLane& lane, const Need& need, const FetchFailure* failure) {
  if (from < lane.first || (lane.abandoned && from >= lane.next)) return Fitness::Unable;
  if (failure != nullptr && failure->frame == from) return fitness_after(failure->kind, need);
  if (lane.next <= from && lane.next < need.earlier_head) return Fitness::Behind;
  const bool settled = need.settled_from && from >= *need.settled_from;
  return failure != nullptr && (!settled || failure->kind == FetchFailure::Kind::Invalid) ? Fitness::Doubtful
                                                                                          : Fitness::Good;
}

}  // namespace

Choice assess(ParentState& parent_state, const Need& need) {
  if (!parent_state.offer) return {&parent_state, Fitness::Unknown};
  if (has_other_stream(*parent_state.offer, need) || need.is_on_losing_branch())
    return {&parent_state, Fitness::Unable};
  // Such a parent is on the losing branch of a fork, and starts over once it learns that.
  if (const OfferedLane* live = parent_state.offer->find(kLiveLane);
      live != nullptr && need.fork.beats(parent_state.offer->epoch, live->next)) {
    return {&parent_state, Fitness::Unknown};
  }
  const OfferedLane* lane = parent_state.offer->find(need.lane);
  const FetchFailure* failure = failure_of(parent_state, need.lane);
  if (lane != nullptr) {
    const FrameNumber from = start_in(*lane, need, failure);
    return {&parent_state, fitness_at(from, *lane, need, failure), from};
  }
  if (need.lane != kLiveLane) return {&parent_state, Fitness::Unable};
  // It may hold frames that it does not offer yet; asking again at once would only be refused again.
  if (failure != nullptr) return {&parent_state, Fitness::Unknown};
  if (need.start != Need::Start::AtNext) return {&parent_state, Fitness::Behind};
  return {&parent_state, Fitness::Behind, need.next};
}

Choice choose(std::vector<ParentState>& parent_states, const Need& need) {
  Choice best{nullptr, Fitness::Unable};
  for (ParentState& parent_state : parent_states) {
    const Choice choice = assess(parent_state, need);
    // A node with an empty lane starts at the earliest frame that any parent offers, because its parents will treat all
    // frames before its start as received.
    const bool starts_earlier = need.start == Need::Start::AtOldest && choice.fitness == Fitness::Good &&
                                best.fitness == Fitness::Good && choice.from < best.from;
    if (choice.fitness < best.fitness || starts_earlier) best = choice;
  }
  return best;
}

std::string explain(const ParentState& parent_state, const Need& need) {
  FANLOG_ASSERT(parent_state.offer.has_value());
  const OfferedLane* lane = parent_state.offer->find(need.lane);
  const FetchFailure* failure = failure_of(parent_state, need.lane);
  const auto kind = failure != nullptr && failure->frame == need.next ? failure->kind : FetchFailure::Kind::Missing;
  if (has_other_stream(*parent_state.offer, need) || kind == FetchFailure::Kind::OtherHistory) {
    return fmt::format("{} has another history", parent_state.name);
  }
  if (lane != nullptr && lane->first > need.next) return fmt::format("{} starts at {}", parent_state.name, lane->first);
  if (kind == FetchFailure::Kind::UncoveredHere)
    return fmt::format("{} has it without this sink's rows", parent_state.name);
  return fmt::format("{} has lost it", parent_state.name);
}

}  // namespace fanlog::link
