#include "relay/transfer/parent_choice.h"

#include <algorithm>

#include "support/error.h"

namespace fanlog::link {
namespace {

const Setback* setback_of(const Supplier& supplier, LaneId lane) {
  const auto found = supplier.setbacks.find(lane);
  return found == supplier.setbacks.end() ? nullptr : &found->second;
}

bool has_other_stream(const Offer& offer, const Need& need) {
  return need.epoch != 0 && offer.find(kLiveLane) != nullptr && !is_same_stream(offer.epoch, need.epoch);
}

FrameNumber start_in(const OfferedLane& lane, const Need& need, const Setback* setback) {
  const FrameNumber oldest = std::max(lane.first, std::min(lane.start, lane.next - 1));
  const bool oldest_fails = setback != nullptr && setback->frame >= oldest && setback->kind != Setback::Kind::Uncovered;
  if (need.start == Need::Start::AtNext) {
    return need.wants_earlier && !oldest_fails ? std::min(oldest, need.next) : need.next;
  }
  return need.start == Need::Start::AtOldest && !oldest_fails ? oldest : lane.next - 1;
}

Fitness fitness_after(Setback::Kind setback, const Need& need) {
  if (setback == Setback::Kind::Invalid) return Fitness::Unknown;
  if (setback != Setback::Kind::Uncovered) return Fitness::Unable;
  return need.takes_partial ? Fitness::Partial : Fitness::Unknown;
}

Fitness fitness_at(FrameNumber from, const OfferedLane& lane, const Need& need, const Setback* setback) {
  if (from < lane.first || (lane.abandoned && from >= lane.next)) return Fitness::Unable;
  if (setback != nullptr && setback->frame == from) return fitness_after(setback->kind, need);
  if (lane.next <= from && lane.next < need.earlier_head) return Fitness::Behind;
  const bool settled = need.settled_from && from >= *need.settled_from;
  return setback != nullptr && !settled ? Fitness::Doubtful : Fitness::Good;
}

}  // namespace

Choice assess(Supplier& supplier, const Need& need) {
  if (!supplier.offer) return {&supplier, Fitness::Unknown};
  if (has_other_stream(*supplier.offer, need) || need.is_on_losing_branch()) return {&supplier, Fitness::Unable};
  // It starts over once it learns that it has lost.
  if (const OfferedLane* live = supplier.offer->find(kLiveLane);
      live != nullptr && need.fork.beats(supplier.offer->epoch, live->next)) {
    return {&supplier, Fitness::Unknown};
  }
  const OfferedLane* lane = supplier.offer->find(need.lane);
  const Setback* setback = setback_of(supplier, need.lane);
  if (lane != nullptr) {
    const FrameNumber from = start_in(*lane, need, setback);
    return {&supplier, fitness_at(from, *lane, need, setback), from};
  }
  if (need.lane != kLiveLane) return {&supplier, Fitness::Unable};
  // It may hold frames that it does not offer yet; asking again at once would only be refused again.
  if (setback != nullptr) return {&supplier, Fitness::Unknown};
  if (need.start != Need::Start::AtNext) return {&supplier, Fitness::Behind};
  return {&supplier, Fitness::Behind, need.next};
}

Choice choose(std::vector<Supplier>& suppliers, const Need& need) {
  Choice best{nullptr, Fitness::Unable};
  for (Supplier& supplier : suppliers) {
    const Choice choice = assess(supplier, need);
    // What an empty node passes over, all its parents take as received.
    const bool starts_earlier = need.start == Need::Start::AtOldest && choice.fitness == Fitness::Good &&
                                best.fitness == Fitness::Good && choice.from < best.from;
    if (choice.fitness < best.fitness || starts_earlier) best = choice;
  }
  return best;
}

std::string explain(const Supplier& supplier, const Need& need) {
  FANLOG_ASSERT(supplier.offer.has_value());
  const OfferedLane* lane = supplier.offer->find(need.lane);
  const Setback* setback = setback_of(supplier, need.lane);
  const auto kind = setback != nullptr && setback->frame == need.next ? setback->kind : Setback::Kind::Missing;
  if (has_other_stream(*supplier.offer, need) || kind == Setback::Kind::OtherHistory) {
    return fmt::format("{} has another history", supplier.name);
  }
  if (lane != nullptr && lane->first > need.next) return fmt::format("{} starts at {}", supplier.name, lane->first);
  if (kind == Setback::Kind::UncoveredHere) return fmt::format("{} has it without this sink's rows", supplier.name);
  return fmt::format("{} has lost it", supplier.name);
}

}  // namespace fanlog::link
