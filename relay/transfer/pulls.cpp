#include "relay/transfer/pulls.h"

#include <algorithm>
#include <utility>

#include "relay/net/network.h"
#include "support/log.h"

namespace fanlog::link {
namespace {

// A parent of 0.1.0 fills these windows whatever the link. A side lane's is the smaller, because live frames wait
// behind it on the wire.
constexpr uint64_t kLiveWindow = uint64_t{8} << 20U;
constexpr uint64_t kSideWindow = uint64_t{4} << 20U;
constexpr uint64_t kLeastWindow = uint64_t{16} << 10U;

}  // namespace

Pulls::Pulls(const QueueRoom& room, const Clock& clock, Send send, std::function<void()> on_cancelled)
    : room_(room), clock_(clock), send_(std::move(send)), on_cancelled_(std::move(on_cancelled)) {}

const Pulls::Fetch* Pulls::of(LaneId lane) const {
  const auto found = fetches_.find(lane);
  return found == fetches_.end() ? nullptr : &found->second;
}

Pulls::Fetch* Pulls::find_running(const std::string& parent, LaneId lane, uint64_t pull) {
  const auto found = fetches_.find(lane);
  if (found == fetches_.end()) return nullptr;
  Fetch& fetch = found->second;
  return !fetch.paused() && fetch.pull.id == pull && fetch.parent == parent ? &fetch : nullptr;
}

void Pulls::start(const std::string& parent, Pull pull, bool is_backfill) {
  cancel(pull.lane);
  // Frames in flight still arrive after the queue is full, so a small queue gets small windows.
  pull.window = std::clamp(room_.limits().limit / 8, kLeastWindow, pull.lane == kLiveLane ? kLiveWindow : kSideWindow);
  pull.wide_window = room_.limits().limit / 8;
  Fetch fetch{.parent = parent, .is_backfill = is_backfill};
  if (is_backfill || room_.has_room(pull.lane)) {
    if (auto earlier = cut_off_.extract(pull.lane); earlier && earlier.mapped().pull.from == pull.from) {
      fetch.frame = std::move(earlier.mapped().frame);
      pull.held_bytes = static_cast<uint32_t>(fetch.frame.size());
      pull.held_of = fetch.frame_size = earlier.mapped().frame_size;
    }
    pull.id = ++last_id_;
    log::debug("pulling lane {} from {} at frame {}", pull.lane, parent, pull.from.value_or(0));
    send_(parent, pull);
  }
  fetch.pull = pull;
  fetches_[pull.lane] = std::move(fetch);
}

bool Pulls::add_chunk(Fetch& fetch, const Chunk& chunk) {
  fetch.consumed += chunk.cost();
  fetch.fed_at = clock_.now();
  is_credit_wanted_ = is_credit_wanted_ || chunk.wants_credit;
  if (chunk.offset == 0) fetch.frame.clear();
  fetch.frame_size = chunk.frame_size;
  fetch.frame.reserve(chunk.frame_size);
  fetch.frame.append(chunk.bytes);
  return fetch.frame.size() >= chunk.frame_size;
}

void Pulls::keep_half_frame(const Fetch& fetch) {
  if (fetch.pull.from && !fetch.frame.empty()) cut_off_[fetch.pull.lane] = fetch;
}

void Pulls::pause(Fetch& fetch) {
  keep_half_frame(fetch);
  send_(fetch.parent, Cancel{fetch.pull.lane});
  fetch = {.parent = fetch.parent, .pull = {.lane = fetch.pull.lane}, .is_backfill = fetch.is_backfill};
}

void Pulls::cancel(LaneId lane) {
  const auto removed = fetches_.extract(lane);
  if (!removed) return;
  send_(removed.mapped().parent, Cancel{lane});
  on_cancelled_();
}

void Pulls::cancel_all() {
  while (!fetches_.empty()) cancel(fetches_.begin()->first);
  cut_off_.clear();
}

void Pulls::on_closed(const std::string& parent) {
  for (const auto& [lane, fetch] : fetches_) {
    if (fetch.parent == parent) keep_half_frame(fetch);
  }
  std::erase_if(fetches_, [&](const auto& fetch) { return fetch.second.parent == parent; });
}

void Pulls::drop_half_frames_unless(const std::function<bool(LaneId)>& is_wanted) {
  std::erase_if(cut_off_, [&](const auto& fetch) { return !is_wanted(fetch.first); });
}

void Pulls::grant_credit(uint64_t least) {
  if (std::exchange(is_credit_wanted_, false)) least = 1;
  for (auto& [lane, fetch] : fetches_) {
    if (fetch.consumed - fetch.credited < least || !(fetch.is_backfill || room_.has_room(lane))) continue;
    fetch.credited = fetch.consumed;
    send_(fetch.parent, Credit{lane, fetch.pull.id, fetch.consumed});
  }
}

// A full queue at first only withholds credit. But bytes that are not credited use up the send budget that the parent
// shares among its children, so a pull that stays without credit is paused.
void Pulls::pause_starved() {
  for (auto& [lane, fetch] : fetches_) {
    if (fetch.consumed > fetch.credited && clock_.now() > fetch.fed_at + kHeartbeat) pause(fetch);
  }
}

}  // namespace fanlog::link
