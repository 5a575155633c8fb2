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

Fetcher::Fetcher(DiskQueue& queue, const Family& family, Mender& mender, const Clock& clock, Verify verify, Send send)
    : queue_(queue),
      family_(family),
      mender_(mender),
      clock_(clock),
      verify_(std::move(verify)),
      send_(std::move(send)) {}

void Fetcher::on_family_changed() {
  std::vector<Supplier> suppliers;
  for (const Family::Parent& parent : family_.parents) {
    const Supplier* known = find(parent.name);
    if (known == nullptr || known->former != parent.former) caught_up_ = false;
    suppliers.push_back(known != nullptr ? *known : Supplier{.name = parent.name, .silent_since = clock_.now()});
    suppliers.back().former = parent.former;
    suppliers.back().setbacks.clear();
    suppliers.back().told.reset();
  }
  suppliers_ = std::move(suppliers);
  std::vector<LaneId> orphans;
  for (const auto& [lane, fetch] : fetches_) {
    if (find(fetch.parent) == nullptr) orphans.push_back(lane);
  }
  for (const LaneId lane : orphans) cancel(lane);
  plan_due_ = true;
}

Supplier* Fetcher::find(const std::string& name) {
  const auto found =
      std::find_if(suppliers_.begin(), suppliers_.end(), [&](const Supplier& each) { return each.name == name; });
  return found == suppliers_.end() ? nullptr : &*found;
}

Fetcher::Fetch* Fetcher::find_fetch(const Supplier& supplier, LaneId lane, uint64_t pull) {
  const auto found = fetches_.find(lane);
  const bool current = found != fetches_.end() && !found->second.paused() && found->second.pull.id == pull &&
                       found->second.parent == supplier.name;
  return current ? &found->second : nullptr;
}

void Fetcher::on_message(const std::string& parent, const Body& body) {
  Supplier* supplier = find(parent);
  if (supplier == nullptr) return;
  if (const auto* piece = std::get_if<Piece>(&body)) on_piece(*supplier, *piece);
  if (const auto* offer = std::get_if<Offer>(&body)) on_offer(*supplier, *offer);
  if (const auto* refusal = std::get_if<Refusal>(&body)) on_refusal(*supplier, *refusal);
}

void Fetcher::on_closed(const std::string& parent) {
  Supplier* supplier = find(parent);
  if (supplier == nullptr || !supplier->offer) return;
  *supplier = {.name = parent, .former = supplier->former, .silent_since = clock_.now()};
  for (const auto& [lane, fetch] : fetches_) {
    if (fetch.parent == parent && fetch.pull.from && !fetch.frame.empty()) cut_off_[lane] = fetch;
  }
  std::erase_if(fetches_, [&](const auto& fetch) { return fetch.second.parent == parent; });
  plan_due_ = true;
}

void Fetcher::on_offer(Supplier& supplier, const Offer& offer) {
  supplier.offer = offer;
  std::erase_if(supplier.setbacks, [&](const auto& setback) { return offer.find(setback.first) == nullptr; });
  // It holds for the children only if this node filters by that version too.
  if (offer.settled.version > settled_.version && offer.settled.version <= family_.version) settled_ = offer.settled;
  note_reach();
  plan_due_ = true;
}

// Former parents do not count: they may be beneath this node by now, and only repeat what it offers.
void Fetcher::note_reach() {
  const std::optional<LaneSummary> live = queue_.summary(kLiveLane);
  std::optional<FrameNumber> reach;
  for (const Supplier& supplier : suppliers_) {
    const OfferedLane* lane = supplier.offer && !supplier.former ? supplier.offer->find(kLiveLane) : nullptr;
    if (lane == nullptr || (live && !is_same_stream(live->epoch, supplier.offer->epoch))) continue;
    reach = std::min(lane->first, reach.value_or(lane->first));
  }
  // A child is not to see a gap only because this node has yet to hear what it could fetch.
  mender_.set_reach(awaits_a_parent() ? 0 : reach);
}

void Fetcher::on_refusal(Supplier& supplier, const Refusal& refusal) {
  const Fetch* fetch = find_fetch(supplier, refusal.lane, refusal.pull);
  if (fetch == nullptr) return;
  Setback::Kind kind = refusal.reason == Refusal::Reason::Later ? Setback::Kind::Invalid : Setback::Kind::Missing;
  if (refusal.reason == Refusal::Reason::Uncovered) {
    const bool asked_for_own = fetch->pull.partial || family_.children.empty();
    kind = asked_for_own ? Setback::Kind::UncoveredHere : Setback::Kind::Uncovered;
  }
  set_back(supplier, refusal.lane, {kind, refusal.frame});
}

void Fetcher::on_piece(Supplier& supplier, const Piece& piece) {
  Fetch* fetch = find_fetch(supplier, piece.lane, piece.pull);
  if (fetch == nullptr) return;
  fetch->consumed += piece.cost();
  fetch->fed_at = clock_.now();
  if (piece.offset == 0) fetch->frame.clear();
  fetch->frame_size = piece.frame_size;
  fetch->frame.reserve(piece.frame_size);
  fetch->frame.append(piece.bytes);
  if (fetch->frame.size() >= piece.frame_size) take_frame(supplier, *fetch);
}

// The lane checks the chain of what is appended to it, but not of what fills a hole.
bool Fetcher::is_of_this_history(const FrameHeader& header, bool mends) const {
  const std::optional<LaneSummary> live = queue_.summary(kLiveLane);
  const uint64_t epoch = live ? live->epoch : intake_.epoch;
  return epoch == 0 || (is_same_stream(epoch, header.epoch) && (!mends || header.epoch <= epoch));
}

void Fetcher::take_frame(Supplier& supplier, Fetch& fetch) {
  const LaneId lane = fetch.pull.lane;
  const FrameNumber expected = fetch.pull.from.value_or(0);
  const bool was_resumed = std::exchange(fetch.pull.held_bytes, 0) != 0;
  std::optional<Frame> frame;
  try {
    frame = Frame::parse(std::exchange(fetch.frame, {}));
    if (!verify_(*frame)) throw Error("the origin's key did not sign it");
    const FrameHeader& header = frame->header();
    if (header.lane != lane || (fetch.pull.from && header.number != expected)) throw Error("it is another frame");
    const bool for_me = !family_.own.empty() && (lane == kLiveLane || intersects(header.addressees, family_.own));
    if (for_me && !frame->covers(family_.own)) throw Error("it lacks this sink's rows");
  } catch (const Error& flaw) {
    // Its two parts may have had different sections.
    if (was_resumed) return cancel(lane);
    std::string fault = fmt::format("rejected frame {} of lane {} from {}: {}. Run `fanlog check` on both hosts",
                                    expected, lane, supplier.name, flaw.what());
    if (fault != fault_) log::error("{}", fault);
    fault_ = std::move(fault);
    return set_back(supplier, lane, {Setback::Kind::Invalid, expected});
  }

  const FrameHeader& header = frame->header();
  const std::optional<LaneSummary> live = queue_.summary(kLiveLane);
  if (lane == kLiveLane && latest_fork().beats(header.epoch, header.number + 1)) {
    return set_back(supplier, lane, {Setback::Kind::Invalid, header.number});
  }
  if (!is_of_this_history(header, fetch.mends))
    return set_back(supplier, lane, {Setback::Kind::OtherHistory, header.number});
  if (queue_.disk_bytes() >= queue_.room().ceiling) return pause(fetch);
  if (fetch.mends) {
    fetch.pull.from = header.number + 1;
    mender_.take(*frame, intake_.generation);
    if (!mender_.busy()) cancel(lane);
    return;
  }
  const DiskQueue::Receipt receipt = queue_.receive(*frame, intake_.generation);
  if (receipt == DiskQueue::Receipt::Outdated) return cancel(lane);
  if (receipt == DiskQueue::Receipt::DoesNotFollow) {
    return set_back(supplier, lane, {Setback::Kind::OtherHistory, header.number});
  }
  fault_.clear();
  fetch.pull.from = header.number + 1;
  for (OfferedLane& offered : supplier.offer->lanes) {
    if (offered.id != lane) continue;
    offered.next = std::max(offered.next, header.number + 1);
    plan_due_ = plan_due_ || offered.abandoned;
  }
  if (header.ends_lane || !live) plan_due_ = true;
}

void Fetcher::set_back(Supplier& supplier, LaneId lane, Setback setback) {
  supplier.setbacks[lane] = setback;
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
  const DiskQueue::Intake intake = queue_.intake();
  if (intake.generation == intake_.generation) return;
  intake_ = intake;
  while (!fetches_.empty()) cancel(fetches_.begin()->first);
  cut_off_.clear();
  // A node that starts over must not start before the frame that its parent has lost, and meet that gap again.
  const auto is_void = [&](const auto& setback) {
    return intake.start || setback.first != kLiveLane || setback.second.kind == Setback::Kind::OtherHistory;
  };
  for (Supplier& supplier : suppliers_) std::erase_if(supplier.setbacks, is_void);
  mender_.reset();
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
  for (Supplier& supplier : suppliers_) {
    if (!supplier.offer) continue;
    Progress progress = progress_for(supplier);
    if (supplier.told == progress) continue;
    supplier.told = progress;
    send_(supplier.name, std::move(progress));
  }
}

// The earlier head is between a half and a whole kSilence old. A rejected frame is asked for again as often.
void Fetcher::note_heads() {
  note_heads_at_ = clock_.now() + kSilence / 2;
  earlier_head_ = recent_head_;
  const Need need = need_of(kLiveLane);
  recent_head_ = need.next;
  for (Supplier& supplier : suppliers_) {
    std::erase_if(supplier.setbacks, [](const auto& setback) { return setback.second.kind == Setback::Kind::Invalid; });
    const OfferedLane* live = supplier.offer ? supplier.offer->find(kLiveLane) : nullptr;
    if (live != nullptr && assess(supplier, need).fitness < Fitness::Unable) {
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

Progress Fetcher::progress_for(const Supplier& supplier) const {
  Progress progress{.moved_on = supplier.former && caught_up_};
  if (const std::optional<LaneSummary> live = queue_.summary(kLiveLane)) {
    progress.epoch = live->epoch;
    progress.lanes.push_back({kLiveLane, live->synced, false});
  } else if (intake_.start && family_.children.empty()) {
    progress.epoch = intake_.epoch;
    progress.lanes.push_back({kLiveLane, *intake_.start, false});
  }
  for (const OfferedLane& offered : supplier.offer->lanes) {
    if (offered.id == kLiveLane) continue;
    LaneAck ack{offered.id, 0, queue_.is_finished(offered.id)};
    if (const std::optional<LaneSummary> held = queue_.summary(offered.id)) {
      ack = {offered.id, held->synced, held->abandoned || (held->complete && held->synced == held->next)};
    }
    progress.lanes.push_back(ack);
    progress.moved_on = progress.moved_on && ack.done;
  }
  return progress;
}

std::vector<std::string> Fetcher::connected() const {
  std::vector<std::string> names;
  for (const Supplier& supplier : suppliers_) {
    if (supplier.offer) names.push_back(supplier.name);
  }
  return names;
}

Fetcher::Status Fetcher::status() const {
  const std::optional<LaneSummary> live = queue_.summary(kLiveLane);
  Status status{.positioned = live || intake_.start || wants_oldest_, .fault = fault_};
  const auto fetch = fetches_.find(kLiveLane);
  if (fetch == fetches_.end()) return status;
  status.parent = fetch->second.parent;
  for (const Supplier& supplier : suppliers_) {
    const OfferedLane* offered = supplier.name == status.parent ? supplier.offer->find(kLiveLane) : nullptr;
    if (offered == nullptr) continue;
    status.behind = !live || live->next < offered->next;
    if (!live || !status.behind || live->commit_time == 0) continue;
    const double micros = static_cast<double>(supplier.offer->commit_time) - static_cast<double>(live->commit_time);
    status.lag_seconds = std::max(0.0, micros / 1e6);
  }
  return status;
}

}  // namespace fanlog::link
