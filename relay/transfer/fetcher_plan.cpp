// What a child pulls, and from whom.
#include <algorithm>
#include <set>

#include "relay/net/network.h"
#include "relay/transfer/fetcher.h"
#include "support/log.h"
#include "support/text.h"

namespace fanlog::link {
namespace {

// A side lane's window is the smaller, because live frames wait behind it on the wire.
constexpr uint64_t kLiveWindow = uint64_t{8} << 20U;
constexpr uint64_t kSideWindow = uint64_t{4} << 20U;
constexpr uint64_t kLeastWindow = uint64_t{16} << 10U;

std::optional<FrameNumber> oldest_offered(const std::vector<ParentState>& parent_states, Epoch epoch) {
  std::optional<FrameNumber> oldest;
  for (const ParentState& parent_state : parent_states) {
    if (!parent_state.offer || !is_same_stream(parent_state.offer->epoch, epoch)) continue;
    if (const OfferedLane* live = parent_state.offer->find(kLiveLane)) {
      oldest = std::min(live->first, oldest.value_or(live->first));
    }
  }
  return oldest;
}

}  // namespace

bool Fetcher::may_start() const {
  return peers_.role == Role::Relay || intake_.told || queue_.lanes().summary(kLiveLane);
}

bool Fetcher::awaits_a_parent() const {
  return std::any_of(parent_states_.begin(), parent_states_.end(), [this](const ParentState& parent_state) {
    return !parent_state.offer && clock_.now() < parent_state.silent_since + kSilence;
  });
}

Fork Fetcher::latest_fork() const {
  const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane);
  Fork latest = live ? Fork{live->epoch, live->epoch_first} : Fork{intake_.epoch, kNoFrame};
  for (const ParentState& parent_state : parent_states_) {
    if (!parent_state.offer || parent_state.offer->epoch < latest.epoch) continue;
    if (latest.epoch == 0 || is_same_stream(latest.epoch, parent_state.offer->epoch)) {
      latest = {parent_state.offer->epoch, parent_state.offer->epoch_first};
    }
  }
  return latest;
}

Need Fetcher::need_of(LaneId lane) const {
  Need need{.lane = lane, .epoch = intake_.epoch, .takes_partial = !awaits_a_parent(), .fork = latest_fork()};
  if (const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane)) need.epoch = live->epoch;
  const std::optional<LaneSummary> held = queue_.lanes().summary(lane);
  if (held) need.next = held->next;
  if (lane != kLiveLane) return need;

  need.earlier_head = earlier_head_;
  if (settled_.version >= peers_.version) need.settled_from = settled_.from;
  if (held) return need;
  if (intake_.start) {
    need.next = *intake_.start;
    need.wants_earlier = !peers_.children.empty();
  } else {
    const bool oldest = peers_.role == Role::Relay || !peers_.children.empty() || peers_.is_keeper || wants_oldest_;
    need.start = oldest ? Need::Start::AtOldest : Need::Start::AtNewest;
  }
  return need;
}

bool Fetcher::wants_side_lane(LaneId lane) const {
  const std::optional<LaneSummary> held = queue_.lanes().summary(lane);
  return held ? !held->complete && !held->abandoned : !queue_.lanes().is_finished(lane);
}

void Fetcher::plan() {
  if (may_start()) {
    if (!plan_mending()) plan_live_lane();
    std::set<LaneId> lanes;
    for (const LaneId lane : queue_.side_lanes()) lanes.insert(lane);
    for (const auto& [lane, fetch] : fetches_) lanes.insert(lane);
    for (const ParentState& parent_state : parent_states_) {
      if (!parent_state.offer) continue;
      for (const OfferedLane& lane : parent_state.offer->lanes) lanes.insert(lane.id);
    }
    lanes.erase(kLiveLane);
    for (const LaneId lane : lanes) plan_side_lane(lane);
  }
  plan_due_ = false;
}

// A parent serves one pull of a lane, so new frames wait while lost ones are fetched. Says whether they are.
bool Fetcher::plan_mending() {
  if (!backfill_.busy() || queue_.room().is_at_ceiling()) return false;
  const Need need{.next = backfill_.next(), .epoch = need_of(kLiveLane).epoch};
  bool has_hope = false;
  for (ParentState& parent_state : parent_states_) {
    const Fitness fitness = assess(parent_state, need).fitness;
    has_hope = has_hope || (fitness != Fitness::Unable && !parent_state.former);
    if (fitness > Fitness::Doubtful || parent_state.offer->find(kLiveLane)->next <= need.next) continue;
    const auto current = fetches_.find(kLiveLane);
    const bool runs = current != fetches_.end() && current->second.mends && !current->second.paused();
    if (!runs) pull(parent_state, {.lane = kLiveLane, .from = need.next, .partial = true}, true);
    return true;
  }
  if (!has_hope) backfill_.give_up();
  return false;
}

void Fetcher::plan_live_lane() {
  const Need need = need_of(kLiveLane);
  const Choice choice = choose(parent_states_, need);
  follow(choice, kLiveLane);
  queue_.signals().set_oldest_offered(oldest_offered(parent_states_, need.epoch));
  queue_.signals().set_gap(choice.parent_state == nullptr ? describe_gap(need) : "", intake_.generation);
  if (choice.parent_state == nullptr) return;
  if (!choice.from) wants_oldest_ = true;

  const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane);
  const bool past_the_move = live && need.settled_from && live->synced >= *need.settled_from;
  if (past_the_move && choice.fitness == Fitness::Good && !choice.parent_state->former) caught_up_ = true;
}

std::string Fetcher::describe_gap(const Need& need) {
  if (need.start != Need::Start::AtNext) return {};
  if (need.is_on_losing_branch()) {
    return fmt::format("this node followed the losing branch up to frame {}, and epoch {:x} forks from it at frame {}",
                       need.next - 1, need.fork.epoch, need.fork.first);
  }
  std::vector<std::string> reasons;
  for (ParentState& parent_state : parent_states_) {
    if (assess(parent_state, need).fitness == Fitness::Unable) {
      reasons.push_back(explain(parent_state, need));
    } else if (!parent_state.former || !caught_up_) {
      return {};
    }
  }
  return reasons.empty() ? "" : fmt::format("no parent can serve frame {}: {}", need.next, join(reasons, ", "));
}

void Fetcher::plan_side_lane(LaneId lane) {
  if (!wants_side_lane(lane)) return cancel(lane);
  const Need need = need_of(lane);
  const Choice choice = choose(parent_states_, need);
  follow(choice, lane);
  if (choice.parent_state != nullptr || awaits_a_parent() || connected().empty()) return;
  for (ParentState& parent_state : parent_states_) {
    if (parent_state.offer && assess(parent_state, need).fitness != Fitness::Unable) return;
  }
  log::warning("no parent has frame {} of lane {}; giving the lane up", need.next, lane);
  if (queue_.lanes().summary(lane)) {
    queue_.lanes().abandon(lane);
  } else {
    queue_.lanes().finish(lane);
  }
}

void Fetcher::follow(const Choice& choice, LaneId lane) {
  const bool partial = choice.fitness == Fitness::Partial;
  const auto current = fetches_.find(lane);
  if (choice.parent_state == nullptr) return cancel(lane);
  if (current != fetches_.end() && current->second.parent == choice.parent_state->name && !current->second.mends) {
    // A partial pull lasts until whole frames can be expected, as each new pull throws away what is in flight.
    const bool suits = current->second.pull.partial ? choice.fitness != Fitness::Good : !partial;
    if (current->second.paused() ? !queue_.has_room(lane) : suits) return;
  }
  pull(*choice.parent_state, {.lane = lane, .from = choice.from, .partial = partial}, false);
}

void Fetcher::pull(const ParentState& parent_state, Pull pull, bool mends) {
  cancel(pull.lane);
  // What is under way arrives also when the queue is full, so a small queue has small windows.
  pull.window =
      std::clamp(queue_.room().limits().limit / 8, kLeastWindow, pull.lane == kLiveLane ? kLiveWindow : kSideWindow);
  Fetch fetch{.parent = parent_state.name, .mends = mends};
  if (mends || queue_.has_room(pull.lane)) {
    if (auto earlier = cut_off_.extract(pull.lane); earlier && earlier.mapped().pull.from == pull.from) {
      fetch.frame = std::move(earlier.mapped().frame);
      pull.held_bytes = static_cast<uint32_t>(fetch.frame.size());
      pull.held_of = fetch.frame_size = earlier.mapped().frame_size;
    }
    pull.id = ++pulls_;
    log::debug("pulling lane {} from {} at frame {}", pull.lane, parent_state.name, pull.from.value_or(0));
    send_(parent_state.name, pull);
  }
  fetch.pull = pull;
  fetches_[pull.lane] = std::move(fetch);
}

}  // namespace fanlog::link
