#include "relay/transfer/fetcher.h"

#include <algorithm>
#include <utility>

#include "relay/net/network.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog::link {
namespace {

constexpr uint64_t kCreditStep = uint64_t{128} << 10U;

}  // namespace

Fetcher::Fetcher(DiskQueue& queue, const Peers& peers, Backfill& backfill, const Clock& clock, Verify verify, Send send)
    : queue_(queue),
      peers_(peers),
      backfill_(backfill),
      clock_(clock),
      verify_(std::move(verify)),
      send_(std::move(send)) {}

void Fetcher::on_peers_changed() {
  std::vector<ParentState> parent_states;
  for (const Peers::Parent& parent : peers_.parents) {
    const ParentState* known = find(parent.name);
    if (known == nullptr || known->former != parent.former) caught_up_ = false;
    parent_states.push_back(known != nullptr ? *known : ParentState{.name = parent.name, .silent_since = clock_.now()});
    parent_states.back().former = parent.former;
    parent_states.back().failures.clear();
    parent_states.back().told.reset();
  }
  parent_states_ = std::move(parent_states);
  std::vector<LaneId> orphans;
  for (const auto& [lane, fetch] : fetches_) {
    if (find(fetch.parent) == nullptr) orphans.push_back(lane);
  }
  for (const LaneId lane : orphans) cancel(lane);
  plan_due_ = true;
}

ParentState* Fetcher::find(const std::string& name) {
  const auto found = std::find_if(parent_states_.begin(), parent_states_.end(),
                                  [&](const ParentState& each) { return each.name == name; });
  return found == parent_states_.end() ? nullptr : &*found;
}

Fetcher::Fetch* Fetcher::find_fetch(const ParentState& parent_state, LaneId lane, uint64_t pull) {
  const auto found = fetches_.find(lane);
  const bool current = found != fetches_.end() && !found->second.paused() && found->second.pull.id == pull &&
                       found->second.parent == parent_state.name;
  return current ? &found->second : nullptr;
}

void Fetcher::on_message(const std::string& parent, const Body& body) {
  ParentState* parent_state = find(parent);
  if (parent_state == nullptr) return;
  if (const auto* chunk = std::get_if<Chunk>(&body)) on_chunk(*parent_state, *chunk);
  if (const auto* offer = std::get_if<Offer>(&body)) on_offer(*parent_state, *offer);
  if (const auto* refusal = std::get_if<Refusal>(&body)) on_refusal(*parent_state, *refusal);
}

void Fetcher::on_closed(const std::string& parent) {
  ParentState* parent_state = find(parent);
  if (parent_state == nullptr || !parent_state->offer) return;
  *parent_state = {.name = parent, .former = parent_state->former, .silent_since = clock_.now()};
  for (const auto& [lane, fetch] : fetches_) {
    if (fetch.parent == parent && fetch.pull.from && !fetch.frame.empty()) cut_off_[lane] = fetch;
  }
  std::erase_if(fetches_, [&](const auto& fetch) { return fetch.second.parent == parent; });
  plan_due_ = true;
}

void Fetcher::on_offer(ParentState& parent_state, const Offer& offer) {
  parent_state.offer = offer;
  std::erase_if(parent_state.failures, [&](const auto& failure) { return offer.find(failure.first) == nullptr; });
  // It holds for the children only if this node filters by that version too.
  if (offer.settled.version > settled_.version && offer.settled.version <= peers_.version) settled_ = offer.settled;
  note_reach();
  plan_due_ = true;
}

// Former parents do not count: they may be beneath this node by now, and only repeat what it offers.
void Fetcher::note_reach() {
  const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane);
  std::optional<FrameNumber> reach;
  for (const ParentState& parent_state : parent_states_) {
    const OfferedLane* lane =
        parent_state.offer && !parent_state.former ? parent_state.offer->find(kLiveLane) : nullptr;
    if (lane == nullptr || (live && !is_same_stream(live->epoch, parent_state.offer->epoch))) continue;
    reach = std::min(lane->first, reach.value_or(lane->first));
  }
  // A child is not to see a gap only because this node has yet to hear what it could fetch.
  backfill_.set_reach(awaits_a_parent() ? 0 : reach);
}

void Fetcher::on_refusal(ParentState& parent_state, const Refusal& refusal) {
  const Fetch* fetch = find_fetch(parent_state, refusal.lane, refusal.pull);
  if (fetch == nullptr) return;
  FetchFailure::Kind kind =
      refusal.reason == Refusal::Reason::Later ? FetchFailure::Kind::Invalid : FetchFailure::Kind::Missing;
  if (refusal.reason == Refusal::Reason::Uncovered) {
    const bool asked_for_own = fetch->pull.partial || peers_.children.empty();
    kind = asked_for_own ? FetchFailure::Kind::UncoveredHere : FetchFailure::Kind::Uncovered;
  }
  set_back(parent_state, refusal.lane, {kind, refusal.frame});
}

void Fetcher::on_chunk(ParentState& parent_state, const Chunk& chunk) {
  Fetch* fetch = find_fetch(parent_state, chunk.lane, chunk.pull);
  if (fetch == nullptr) return;
  fetch->consumed += chunk.cost();
  fetch->fed_at = clock_.now();
  if (chunk.offset == 0) fetch->frame.clear();
  fetch->frame_size = chunk.frame_size;
  fetch->frame.reserve(chunk.frame_size);
  fetch->frame.append(chunk.bytes);
  if (fetch->frame.size() >= chunk.frame_size) take_frame(parent_state, *fetch);
}

// The lane checks the chain of what is appended to it, but not of what fills a hole.
bool Fetcher::is_of_this_history(const FrameHeader& header, bool mends) const {
  const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane);
  const Epoch epoch = live ? live->epoch : intake_.epoch;
  return epoch == 0 || (is_same_stream(epoch, header.epoch) && (!mends || header.epoch <= epoch));
}

void Fetcher::take_frame(ParentState& parent_state, Fetch& fetch) {
  const LaneId lane = fetch.pull.lane;
  const FrameNumber expected = fetch.pull.from.value_or(0);
  const bool was_resumed = std::exchange(fetch.pull.held_bytes, 0) != 0;
  std::optional<Frame> frame;
  try {
    frame = Frame::parse(std::exchange(fetch.frame, {}));
    if (!verify_(*frame)) throw Error("the origin's key did not sign it");
    const FrameHeader& header = frame->header();
    if (header.lane != lane || (fetch.pull.from && header.number != expected)) throw Error("it is another frame");
    const bool for_me = !peers_.own.empty() && (lane == kLiveLane || intersects(header.addressees, peers_.own));
    if (for_me && !frame->covers(peers_.own)) throw Error("it lacks this sink's rows");
  } catch (const Error& flaw) {
    // Its two parts may have had different sections.
    if (was_resumed) return cancel(lane);
    std::string fault = fmt::format("rejected frame {} of lane {} from {}: {}. Run `fanlog check` on both hosts",
                                    expected, lane, parent_state.name, flaw.what());
    if (fault != fault_) log::error("{}", fault);
    fault_ = std::move(fault);
    return set_back(parent_state, lane, {FetchFailure::Kind::Invalid, expected});
  }

  const FrameHeader& header = frame->header();
  const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane);
  if (lane == kLiveLane && latest_fork().beats(header.epoch, header.number + 1)) {
    return set_back(parent_state, lane, {FetchFailure::Kind::Invalid, header.number});
  }
  if (!is_of_this_history(header, fetch.mends))
    return set_back(parent_state, lane, {FetchFailure::Kind::OtherHistory, header.number});
  if (queue_.room().is_at_ceiling()) return pause(fetch);
  if (fetch.mends) {
    fetch.pull.from = header.number + 1;
    backfill_.take(*frame, intake_.generation);
    if (!backfill_.busy()) cancel(lane);
    return;
  }
  const DiskQueue::Receipt receipt = queue_.receive(*frame, intake_.generation);
  if (receipt == DiskQueue::Receipt::Outdated) return cancel(lane);
  if (receipt == DiskQueue::Receipt::DoesNotFollow) {
    return set_back(parent_state, lane, {FetchFailure::Kind::OtherHistory, header.number});
  }
  fault_.clear();
  fetch.pull.from = header.number + 1;
  for (OfferedLane& offered : parent_state.offer->lanes) {
    if (offered.id != lane) continue;
    offered.next = std::max(offered.next, header.number + 1);
    plan_due_ = plan_due_ || offered.abandoned;
  }
  if (header.ends_lane || !live) plan_due_ = true;
}

void Fetcher::set_back(ParentState& parent_state, LaneId lane, FetchFailure failure) {
  parent_state.failures[lane] = failure;
  cancel(lane);
}

void Fetcher::pause(Fetch& fetch) {
  send_(fetch.parent, Cancel{fetch.pull.lane});
  fetch = {.parent = fetch.parent, .pull = {.lane = fetch.pull.lane}, .mends = fetch.mends};
}

void Fetcher::cancel(LaneId lane) {
  const auto removed = fetches_.extract(lane);
  if (!removed) return;
  send_(removed.mapped().parent, Cancel{lane});
  plan_due_ = true;
}

void Fetcher::follow_intake() {
  const Intake intake = queue_.signals().intake();
  if (intake.generation == intake_.generation) return;
  intake_ = intake;
  while (!fetches_.empty()) cancel(fetches_.begin()->first);
  cut_off_.clear();
  // A node that starts over must not start before the frame that its parent has lost, and meet that gap again.
  const auto is_void = [&](const auto& failure) {
    return intake.start || failure.first != kLiveLane || failure.second.kind == FetchFailure::Kind::OtherHistory;
  };
  for (ParentState& parent_state : parent_states_) std::erase_if(parent_state.failures, is_void);
  backfill_.reset();
  note_reach();
  wants_oldest_ = false;
  recent_head_ = earlier_head_ = 0;
  plan_due_ = true;
}

void Fetcher::advance() {
  follow_intake();
  if (plan_due_) plan();
  grant_credit(kCreditStep);
}

void Fetcher::tick() {
  if (clock_.now() >= note_heads_at_) note_heads();
  note_reach();
  std::erase_if(cut_off_, [this](const auto& fetch) { return !wants_side_lane(fetch.first); });
  plan_due_ = true;
  advance();
  grant_credit(1);
  // A full queue first gives no credit. What the parent has sent then counts against its other children, until this.
  for (auto& [lane, fetch] : fetches_) {
    if (fetch.consumed > fetch.credited && fetch.frame.empty() && clock_.now() > fetch.fed_at + kHeartbeat)
      pause(fetch);
  }
  for (ParentState& parent_state : parent_states_) {
    if (!parent_state.offer) continue;
    Progress progress = progress_for(parent_state);
    if (parent_state.told == progress) continue;
    parent_state.told = progress;
    send_(parent_state.name, std::move(progress));
  }
}

// The earlier head is between a half and a whole kSilence old. A rejected frame is asked for again as often.
void Fetcher::note_heads() {
  note_heads_at_ = clock_.now() + kSilence / 2;
  earlier_head_ = recent_head_;
  const Need need = need_of(kLiveLane);
  recent_head_ = need.next;
  for (ParentState& parent_state : parent_states_) {
    std::erase_if(parent_state.failures,
                  [](const auto& failure) { return failure.second.kind == FetchFailure::Kind::Invalid; });
    const OfferedLane* live = parent_state.offer ? parent_state.offer->find(kLiveLane) : nullptr;
    if (live != nullptr && assess(parent_state, need).fitness < Fitness::Unable) {
      recent_head_ = std::max(recent_head_, live->next);
    }
  }
}

void Fetcher::grant_credit(uint64_t least) {
  for (auto& [lane, fetch] : fetches_) {
    if (fetch.consumed - fetch.credited < least || !(fetch.mends || queue_.has_room(lane))) continue;
    fetch.credited = fetch.consumed;
    send_(fetch.parent, Credit{lane, fetch.pull.id, fetch.consumed});
  }
}

Progress Fetcher::progress_for(const ParentState& parent_state) const {
  Progress progress{.moved_on = parent_state.former && caught_up_};
  if (const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane)) {
    progress.epoch = live->epoch;
    progress.lanes.push_back({kLiveLane, live->synced, false});
  } else if (intake_.start && peers_.children.empty()) {
    progress.epoch = intake_.epoch;
    progress.lanes.push_back({kLiveLane, *intake_.start, false});
  }
  for (const OfferedLane& offered : parent_state.offer->lanes) {
    if (offered.id == kLiveLane) continue;
    LaneAck ack{offered.id, 0, queue_.lanes().is_finished(offered.id)};
    if (const std::optional<LaneSummary> held = queue_.lanes().summary(offered.id)) {
      ack = {offered.id, held->synced, held->abandoned || (held->complete && held->synced == held->next)};
    }
    progress.lanes.push_back(ack);
    progress.moved_on = progress.moved_on && ack.done;
  }
  return progress;
}

std::vector<std::string> Fetcher::connected() const {
  std::vector<std::string> names;
  for (const ParentState& parent_state : parent_states_) {
    if (parent_state.offer) names.push_back(parent_state.name);
  }
  return names;
}

Fetcher::Status Fetcher::status() const {
  const std::optional<LaneSummary> live = queue_.lanes().summary(kLiveLane);
  Status status{.positioned = live || intake_.start || wants_oldest_, .fault = fault_};
  const auto fetch = fetches_.find(kLiveLane);
  if (fetch == fetches_.end()) return status;
  status.parent = fetch->second.parent;
  for (const ParentState& parent_state : parent_states_) {
    const OfferedLane* offered = parent_state.name == status.parent ? parent_state.offer->find(kLiveLane) : nullptr;
    if (offered == nullptr) continue;
    status.behind = !live || live->next < offered->next;
    if (!live || !status.behind || live->commit_time == 0) continue;
    const double micros = static_cast<double>(parent_state.offer->commit_time) - static_cast<double>(live->commit_time);
    status.lag_seconds = std::max(0.0, micros / 1e6);
  }
  return status;
}

}  // namespace fanlog::link
