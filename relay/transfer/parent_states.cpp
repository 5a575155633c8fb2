#include "relay/transfer/parent_states.h"

#include <algorithm>

#include "relay/net/network.h"

namespace fanlog::link {

bool ParentStates::follow(const std::vector<Peers::Parent>& parents) {
  bool has_changed = false;
  std::vector<ParentState> states;
  for (const Peers::Parent& parent : parents) {
    const ParentState* known = find(parent.name);
    has_changed = has_changed || known == nullptr || known->former != parent.former;
    states.push_back(known != nullptr ? *known
                                      : ParentState{.name = parent.name, .expected_until = clock_.now() + kSilence});
    states.back().former = parent.former;
    states.back().failures.clear();
    states.back().told.reset();
  }
  states_ = std::move(states);
  return has_changed;
}

bool ParentStates::on_closed(const std::string& name) {
  ParentState* parent = find(name);
  if (parent == nullptr || !parent->offer) return false;
  *parent = {.name = name, .former = parent->former, .expected_until = clock_.now() + kSilence};
  return true;
}

ParentState* ParentStates::find(const std::string& name) {
  const auto found =
      std::find_if(states_.begin(), states_.end(), [&](const ParentState& parent) { return parent.name == name; });
  return found == states_.end() ? nullptr : &*found;
}

std::vector<std::string> ParentStates::connected() const {
  std::vector<std::string> names;
  for (const ParentState& parent : states_) {
    if (parent.offer) names.push_back(parent.name);
  }
  return names;
}

bool ParentStates::awaits_an_answer() const {
  return std::any_of(states_.begin(), states_.end(), [this](const ParentState& parent) {
    return !parent.offer && clock_.now() < parent.expected_until;
  });
}

Fork ParentStates::latest_fork(Fork own) const {
  Fork latest = own;
  for (const ParentState& parent : states_) {
    if (!parent.offer || parent.offer->epoch < latest.epoch) continue;
    if (latest.epoch == 0 || is_same_stream(latest.epoch, parent.offer->epoch)) {
      latest = {parent.offer->epoch, parent.offer->epoch_first};
    }
  }
  return latest;
}

std::optional<FrameNumber> ParentStates::oldest_offered(Epoch epoch) const {
  std::optional<FrameNumber> oldest;
  for (const ParentState& parent : states_) {
    if (!parent.offer || !is_same_stream(parent.offer->epoch, epoch)) continue;
    if (const OfferedLane* live = parent.offer->find(kLiveLane)) {
      oldest = std::min(live->first, oldest.value_or(live->first));
    }
  }
  return oldest;
}

std::optional<FrameNumber> ParentStates::reach(std::optional<Epoch> epoch) const {
  // A child must not see a gap only because this node has yet to hear what it could fetch.
  if (awaits_an_answer()) return FrameNumber();
  std::optional<FrameNumber> oldest;
  for (const ParentState& parent : states_) {
    // Former parents do not count: they may be beneath this node by now, and only repeat what it offers.
    const OfferedLane* live = parent.offer && !parent.former ? parent.offer->find(kLiveLane) : nullptr;
    if (live == nullptr || (epoch && !is_same_stream(*epoch, parent.offer->epoch))) continue;
    oldest = std::min(live->first, oldest.value_or(live->first));
  }
  return oldest;
}

}  // namespace fanlog::link
