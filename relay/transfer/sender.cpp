#include "relay/transfer/sender.h"

#include <algorithm>
#include <utility>

#include "relay/queue/record.h"
#include "support/log.h"

namespace fanlog::link {
namespace {

// What is in flight may sit in this node's memory, so all children share a budget. Each pull may take half of what
// the others leave of it, and in any case the least window. Past the ceiling only the newest frame is sent, whose
// bytes the children share.
constexpr uint64_t kBudget = uint64_t{16} << 20U;
constexpr uint64_t kCeiling = uint64_t{24} << 20U;
constexpr uint64_t kLeastSendWindow = uint64_t{256} << 10U;
// What a long link holds is not in memory, so it comes on top. It has a limit too, as that much piles up here when the
// link stalls.
constexpr uint64_t kMostOnTheWire = uint64_t{128} << 20U;
// A thin link takes minutes for a frame. Past the budget only this much of it is kept, so that many slow children
// neither fill the memory nor wait for each other.
constexpr size_t kSliceBytes = size_t{64} << 10U;

constexpr uint64_t kBytesPerAdvance = uint64_t{1} << 20U;
// A child with a `max_rate` may save up this much unused time, which makes up for a timer that fires late.
constexpr std::chrono::milliseconds kSavedUpRate{50};
// After this, the child does better to try another parent.
constexpr std::chrono::seconds kPatienceWithBackfill{2};

Audience common(const Audience& some, const Audience& others) {
  Audience both;
  std::set_intersection(some.begin(), some.end(), others.begin(), others.end(), std::back_inserter(both));
  return both;
}

bool covers(const Frame& frame, const LaneSummary& lane, const Audience& sinks) {
  if (frame.header().lane == kLiveLane) return sinks.empty() || frame.covers(sinks);
  const Audience addressed = common(sinks, *lane.addressees);
  return addressed.empty() || frame.covers(addressed);
}

}  // namespace

Sender::Sender(DiskQueue& queue, const Peers& peers, Cursors& cursors, const Retention& retention, Backfill& backfill,
               RefusalLog& refusals, const Clock& clock, Send send)
    : queue_(queue),
      peers_(peers),
      cursors_(cursors),
      retention_(retention),
      backfill_(backfill),
      refusals_(refusals),
      clock_(clock),
      send_(std::move(send)) {}

void Sender::on_peers_changed() {
  std::erase_if(children_, [this](const auto& child) { return !peers_.children.contains(child.first); });
  for (auto& [name, child] : children_) {
    child.offer_due = true;
    // Other sections may be left out now, so a frame that has to be read again is also sent again from its start.
    for (auto& [lane, open_pull] : child.open_pulls) {
      if (open_pull.begun && !open_pull.begun->frame) let_go_of_frame(open_pull);
      if (open_pull.sent != 0) open_pull.pull.held_bytes = 0;
    }
  }
}

void Sender::on_message(const std::string& child_name, const Body& body) {
  Child& child = children_[child_name];
  on_alive(child_name, clock_.now(), child.patience);
  if (std::holds_alternative<Ping>(body)) {
    child.offer_due = true;
  } else if (const auto* pull = std::get_if<Pull>(&body)) {
    OpenPull& open_pull = child.open_pulls[pull->lane] = OpenPull{.pull = *pull, .next = pull->from.value_or(0)};
    open_pull.pull.window = std::max(pull->window, pull->wide_window);
  } else if (const auto* cancel = std::get_if<Cancel>(&body)) {
    child.open_pulls.erase(cancel->lane);
    child.window.on_cancel();
  } else if (const auto* credit = std::get_if<Credit>(&body)) {
    on_credit(child_name, child, *credit);
  } else if (const auto* progress = std::get_if<Progress>(&body)) {
    cursors_.on_progress(child_name, *progress);
  }
}

void Sender::on_alive(const std::string& child_name, Instant heard_at, Instant::duration patience) {
  const auto found = children_.find(child_name);
  if (found == children_.end()) return;
  Child& child = found->second;
  child.heard_at = std::max(child.heard_at, heard_at);
  child.patience = patience;
  cursors_.on_heard(child_name, child.heard_at + patience);
}

void Sender::on_credit(const std::string& child_name, Child& child, const Credit& credit) {
  child.window.on_credit({credit.pull, credit.consumed}, clock_.now());
  const auto found = child.open_pulls.find(credit.lane);
  if (found == child.open_pulls.end() || found->second.pull.id != credit.pull) return;
  OpenPull& open_pull = found->second;
  const uint64_t before = open_pull.consumed;
  open_pull.consumed = std::clamp(credit.consumed, before, open_pull.sent);
  // A child that needs minutes for one frame is not stuck.
  if (open_pull.begun && open_pull.consumed > before) cursors_.on_part_taken(child_name, credit.lane);
}

std::optional<Instant> Sender::advance(const Settled& settled) {
  const uint64_t lanes_version = queue_.lanes().version();
  const bool news = lanes_version != offered_lanes_version_ || settled != settled_;
  offered_lanes_version_ = lanes_version;
  settled_ = settled;

  rate_allows_at_.reset();
  // Loads get only the room that changes leave in a child's window.
  const std::vector<Turn> turns = plan_turns();
  const auto loads = std::partition_point(turns.begin(), turns.end(),
                                          [](const Turn& turn) { return turn.open_pull->pull.lane == kLiveLane; });
  const bool has_more_changes = take_turns({turns.begin(), loads});
  const bool has_more = take_turns({loads, turns.end()}) || has_more_changes;
  // Offers go out after the frames, so that a child that keeps up never looks behind.
  for (auto& [name, child] : children_) {
    if (news || child.offer_due) send_offer(name, child);
  }
  return has_more ? clock_.now() : rate_allows_at_;
}

// Says whether it has stopped only to let others run.
bool Sender::take_turns(std::vector<Turn> turns) {
  const uint64_t pause_at = sent_bytes_ + kBytesPerAdvance;
  while (!turns.empty() && sent_bytes_ < pause_at) {
    size_t kept = 0;
    for (const Turn& turn : turns) {
      const Outcome outcome = take_turn(turn);
      if (outcome == Outcome::Sent) turns[kept++] = turn;
      if (outcome == Outcome::Refused) turn.child->open_pulls.erase(LaneId{turn.open_pull->pull.lane});
    }
    turns.resize(kept);
  }
  return !turns.empty();
}

// Live lanes go first, and then whoever has waited longest.
std::vector<Sender::Turn> Sender::plan_turns() {
  const Instant now = clock_.now();
  std::vector<Turn> turns;
  uint64_t room_on_the_wire = kMostOnTheWire;
  in_flight_ = 0;
  for (auto& [name, child] : children_) {
    // A child that has stopped answering is sent nothing more, and its bytes in flight do not count against the shared
    // budget.
    if (now > child.heard_at + child.patience / 2) continue;
    uint64_t in_flight = 0;
    for (auto& [lane, open_pull] : child.open_pulls) {
      in_flight += open_pull.in_flight();
      in_flight_ += open_pull.held_back();
      turns.push_back({&name, &child, &open_pull});
    }
    child.on_the_wire = in_flight == 0 ? 0 : std::min({in_flight, child.window.on_the_wire(), room_on_the_wire});
    room_on_the_wire -= child.on_the_wire;
    in_flight_ += in_flight - child.on_the_wire;
  }
  const auto order = [](const Turn& turn) {
    return std::pair(turn.open_pull->pull.lane != kLiveLane, turn.open_pull->last_turn);
  };
  std::stable_sort(turns.begin(), turns.end(), [&](const Turn& a, const Turn& b) { return order(a) < order(b); });
  return turns;
}

// Whether the memory of this node and the queue of the child allow another frame.
bool Sender::has_room(const Turn& turn, bool caught_up) const {
  const uint64_t in_flight = turn.open_pull->in_flight();
  if (in_flight_ >= kCeiling && !caught_up && turn.child->window.size() >= kSliceBytes) return false;
  const uint64_t own = in_flight - std::min(in_flight, turn.child->on_the_wire);
  const uint64_t others = in_flight_ - std::min(in_flight_, own);
  const uint64_t share = std::max(kLeastSendWindow, (kBudget - std::min(kBudget, others)) / 2);
  return own < share && in_flight < turn.open_pull->pull.window;
}

bool Sender::may_send_chunk(const Turn& turn) {
  const OpenPull& open_pull = *turn.open_pull;
  return turn.child->window.has_room(open_pull.pull.lane == kLiveLane, open_pull.in_flight() == 0, clock_.now()) &&
         !waits_for_rate(*turn.child);
}

Sender::Outcome Sender::take_turn(const Turn& turn) {
  OpenPull& open_pull = *turn.open_pull;
  if (open_pull.begun) {
    if (!may_send_chunk(turn)) return Outcome::Idle;
    send_chunks(turn);
    return Outcome::Sent;
  }
  const LaneId id = open_pull.pull.lane;
  const Peers::Child& child = peers_.children.at(*turn.name);
  const std::optional<LaneSummary> lane = queue_.lanes().summary(id);
  if (id != kLiveLane && (!lane || !intersects(*lane->addressees, child.sinks))) {
    if (lane) refusals_.write(fmt::format("refused {} a lane that is for other sinks", *turn.name));
    return refuse(turn, Refusal::Reason::Missing);
  }
  if (!lane) return Outcome::Idle;
  if (!open_pull.reader) {
    open_pull.next = open_pull.pull.from ? *open_pull.pull.from
                     : id == kLiveLane   ? retention_.start_for_empty_child()
                                         : lane->first;
    open_pull.reader = queue_.read(id, open_pull.next);
    if (id == kLiveLane && open_pull.next >= first_of(*lane)) cursors_.on_pull(*turn.name, open_pull.next);
  }
  if (open_pull.next < (id == kLiveLane ? first_of(*lane) : lane->first)) return refuse(turn, Refusal::Reason::Missing);
  if (open_pull.next < lane->first || (open_pull.lacking_since && backfill_.busy())) return lack_frame(turn);
  const FrameNumber end = end_of(*lane);
  if (open_pull.next >= end || !has_room(turn, id == kLiveLane && open_pull.next + 1 == end)) return Outcome::Idle;
  if (!may_send_chunk(turn)) return Outcome::Idle;

  std::optional<Frame> frame;
  try {
    frame = open_pull.reader->next();
  } catch (const FrameLost& loss) {
    if (!open_pull.lacking_since && !backfill_.busy())
      log::error("cannot serve {}: {}. Check the disk", *turn.name, loss.what());
    return lack_frame(turn);
  }
  open_pull.lacking_since.reset();
  if (!frame) return Outcome::Idle;
  if (!covers(*frame, *lane, open_pull.pull.partial ? child.own : child.sinks)) {
    return refuse(turn, Refusal::Reason::Uncovered);
  }
  const bool whole = id == kLiveLane && peers_.keepers.contains(*turn.name);
  begin_frame(turn, whole ? *frame : frame->only_for(child.sinks, child.may_be_parent ? Proof::Full : Proof::Short));
  return Outcome::Sent;
}

Sender::Outcome Sender::lack_frame(const Turn& turn) {
  OpenPull& open_pull = *turn.open_pull;
  if (open_pull.pull.lane != kLiveLane || peers_.parents.empty() || !backfill_.ask_for(open_pull.next)) {
    return refuse(turn, Refusal::Reason::Missing);
  }
  if (!open_pull.lacking_since) open_pull.lacking_since = clock_.now();
  if (clock_.now() < *open_pull.lacking_since + kPatienceWithBackfill) return Outcome::Idle;
  return refuse(turn, Refusal::Reason::Later);
}

Sender::Outcome Sender::refuse(const Turn& turn, Refusal::Reason reason) {
  send_offer(*turn.name, *turn.child);
  send_(*turn.name, Refusal{turn.open_pull->pull.lane, turn.open_pull->pull.id, turn.open_pull->next, reason});
  return Outcome::Refused;
}

bool Sender::waits_for_rate(const Child& child) {
  if (child.paid_at <= clock_.now()) return false;
  rate_allows_at_ = std::min(child.paid_at, rate_allows_at_.value_or(child.paid_at));
  return true;
}

void Sender::begin_frame(const Turn& turn, const Frame& frame) {
  OpenPull& open_pull = *turn.open_pull;
  const auto size = static_cast<uint32_t>(frame.bytes().size());
  const uint32_t held = std::exchange(open_pull.pull.held_bytes, 0);
  open_pull.begun =
      Begun{.frame = frame, .size = size, .sent = open_pull.pull.held_of == size && held < size ? held : 0};
  in_flight_ += open_pull.held_back();
  ++open_pull.next;
  send_chunks(turn);
}

void Sender::send_chunks(const Turn& turn) {
  OpenPull& open_pull = *turn.open_pull;
  Begun& begun = *open_pull.begun;
  open_pull.last_turn = ++turns_;
  do {
    send_chunk(turn);
  } while (!begun.ready().empty() && may_send_chunk(turn));

  if (begun.sent == begun.size) return open_pull.begun.reset();
  if (begun.ready().empty()) return let_go_of_frame(open_pull);
  if (in_flight_ < kBudget || open_pull.held_back() <= kSliceBytes || turn.child->window.size() >= kSliceBytes) return;
  in_flight_ -= open_pull.held_back();
  begun.slice = begun.ready().substr(0, kSliceBytes);
  begun.frame.reset();
}

// A child with a rate gets chunks no larger than a tenth of a second's worth.
void Sender::send_chunk(const Turn& turn) {
  OpenPull& open_pull = *turn.open_pull;
  Begun& begun = *open_pull.begun;
  Child& child = *turn.child;
  const Instant now = clock_.now();
  const uint64_t rate = peers_.children.at(*turn.name).max_rate;
  size_t most = child.window.chunk_bytes();
  if (rate != 0) most = std::clamp<size_t>(rate / 10, 1, most);

  Chunk chunk{open_pull.pull.lane,           open_pull.pull.id, begun.size,
              begun.ready().substr(0, most), begun.frame,       begun.sent};
  const size_t bytes = chunk.bytes.size();
  open_pull.sent += chunk.cost();
  sent_bytes_ += chunk.cost();
  // The bytes of a frame that is kept have been counted already.
  in_flight_ += chunk.cost() - (begun.frame ? bytes : 0);
  chunk.wants_credit = child.window.on_sent({chunk.pull, open_pull.sent}, bytes, chunk.lane == kLiveLane, now);
  chunk.is_worth_compressing = child.window.is_thin(now);
  if (rate != 0) {
    child.paid_at =
        std::max(child.paid_at, now - kSavedUpRate) + std::chrono::microseconds(chunk.cost() * 1'000'000 / rate);
  }
  send_(*turn.name, std::move(chunk));
  begun.sent += static_cast<uint32_t>(bytes);
  begun.slice.erase(0, bytes);
}

// The frame is read again, and goes on like one that a closed link has cut off.
void Sender::let_go_of_frame(OpenPull& open_pull) {
  open_pull.pull.held_bytes = open_pull.begun->sent;
  open_pull.pull.held_of = open_pull.begun->size;
  open_pull.begun.reset();
  open_pull.pull.from = open_pull.next - 1;
  open_pull.reader.reset();
}

// An old node can take its first frames just before the origin moves on to a later format, not having heard of it yet.
// It would stick there. So it is offered only what follows the origin's step back, sees a gap, and starts over.
FrameNumber Sender::first_offered_to(const std::string& name, const LaneSummary& live) const {
  const bool has_stepped_back = first_of(live) < live.format_1_from && live.format_1_from < end_of(live);
  return has_stepped_back && is_old_newcomer(name) ? live.format_1_from : first_of(live);
}

void Sender::send_offer(const std::string& name, Child& child) {
  Offer offer{.settled = settled_};
  if (const auto live = queue_.lanes().summary(kLiveLane); live && end_of(*live) > live->first) {
    offer.epoch = live->epoch;
    offer.epoch_first = live->epoch_first;
    offer.commit_time = live->commit_time;
    offer.lanes.push_back({kLiveLane, first_offered_to(name, *live), end_of(*live), false,
                           retention_.start_for_empty_child(), live->format_1_from});
  }
  for (const LaneId id : queue_.side_lanes()) {
    const std::optional<LaneSummary> lane = queue_.lanes().summary(id);
    if (!lane || end_of(*lane) == lane->first || cursors_.all().at(name).is_done(id)) continue;
    if (!intersects(*lane->addressees, peers_.children.at(name).sinks)) continue;
    offer.lanes.push_back({id, lane->first, end_of(*lane), lane->abandoned});
  }
  child.offer_due = false;
  send_(name, std::move(offer));
}

}  // namespace fanlog::link
