#include "relay/queue/queue_room.h"

#include <algorithm>
#include <utility>

#include "relay/queue/notice_lane.h"

namespace fanlog {
namespace {

// The id of a load's lane may look like a notice's by chance, so a notice passes the limits only up to this size.
constexpr uint64_t kMostNoticeBytes = uint64_t{64} << 10U;

bool is_notice(LaneId lane, const LaneSummary& held) {
  return may_be_notice(lane) && held.next < 3 && held.disk_bytes < kMostNoticeBytes;
}

// How far the lane is beyond the size at which it must stop, counting its next byte. It is 0 if it may grow.
uint64_t excess_of(LaneId lane, const QueueRoom::Limits& room, const QueueUsage& used) {
  if (room.ceiling == UINT64_MAX) return 0;
  const auto beyond = [](uint64_t bytes, uint64_t most) { return bytes + 1 - std::min(bytes + 1, most); };
  // A load's rows wait for the live lane to reach their snapshot, so they must always leave it room.
  if (lane != kLiveLane) return std::max(beyond(used.all, room.ceiling), beyond(used.side, room.ceiling / 2));
  const uint64_t share_of_loads = room.role_loads ? std::min(room.limit, room.ceiling) / 4 : 0;
  return beyond(used.all + share_of_loads - std::min(share_of_loads, used.side), room.ceiling);
}

}  // namespace

// A segment can be deleted only once another follows it, so a lane with a single one may have to go on.
bool QueueRoom::meets_ceiling(LaneId lane, const LaneSummary& held, uint64_t excess) const {
  if (excess == 0 || is_notice(lane, held)) return false;
  if (held.segments > 1) return true;
  if (lane == kLiveLane) return held.disk_bytes < excess;
  // There may be any number of side lanes, so only the oldest goes on. Each ends in time.
  for (const LaneId other : lanes_.side_lanes()) {
    const LaneSummary older = lanes_.summary(other).value_or(LaneSummary{});
    if (other < lane && !older.complete && !older.abandoned) return true;
  }
  return false;
}

bool QueueRoom::has_room(LaneId lane) const {
  const Limits room = limits();
  const QueueUsage used = lanes_.usage();
  const std::shared_ptr<Lane> found = lanes_.find(lane);
  const LaneSummary held = found ? found->summary().value_or(LaneSummary{}) : LaneSummary{};
  // A lane with a single segment may always grow, because a segment can be deleted only once another follows it.
  bool fits = held.segments <= 1 || is_notice(lane, held);
  if (lane != kLiveLane) {
    // Loads leave half of the queue to changes. They keep a little room of their own in a full queue, as a sink may
    // be holding changes until a load is complete.
    fits = fits || used.side <= room.limit / (used.all < room.limit ? 2 : 8);
    // A sink releases a load's frames only in whole steps, so a lane may grow to complete the step that the sink waits
    // for.
    fits = fits || (room.has_role && held.in_transaction && held.oldest_open <= lanes_.released(lane));
  } else if (used.all < room.limit) {
    fits = true;
  } else if (found && room.has_role && (room.role_needs_more || held.in_transaction)) {
    fits = fits || found->bytes_before(lanes_.released(lane)) == 0;
  } else if (room.has_role && held.has_open_early) {
    // An open early transaction lets the lane pass its limit only if no frame before that transaction can be freed. A
    // busy source always has one open, so the limit would otherwise never apply.
    fits = fits || found->bytes_before(std::max(lanes_.released(lane), held.oldest_open)) == 0;
  }
  if (fits && !meets_ceiling(lane, held, excess_of(lane, room, used))) return true;
  const std::lock_guard lock(mutex_);
  is_awaited_ = true;
  return false;
}

bool QueueRoom::is_at_ceiling(LaneId lane) const {
  return meets_ceiling(lane, lanes_.summary(lane).value_or(LaneSummary{}), excess_of(lane, limits(), lanes_.usage()));
}

bool QueueRoom::waits_for_release(LaneId lane, FrameNumber frame) const {
  const std::shared_ptr<Lane> found = lanes_.find(lane);
  const std::optional<LaneSummary> held = found ? found->summary() : std::nullopt;
  const uint64_t excess = excess_of(lane, limits(), lanes_.usage());
  if (!held || !meets_ceiling(lane, *held, excess)) return false;
  // What is released already goes first, or waits for a child or for `keep`.
  if (found->bytes_before(lanes_.released(lane)) != 0) return false;
  const uint64_t freed = found->bytes_before(frame);
  if (freed == 0) return false;
  // A side lane that is down to one segment gets its turn in any case.
  return lane != kLiveLane || (frame >= held->next ? held->disk_bytes : freed) >= excess;
}

bool QueueRoom::is_filled_from(FrameNumber frame) const {
  const std::shared_ptr<Lane> live = lanes_.find(kLiveLane);
  const std::optional<LaneSummary> held = live ? live->summary() : std::nullopt;
  return held && held->disk_bytes - std::min(held->disk_bytes, live->bytes_before(frame)) >= limits().limit;
}

QueueRoom::Limits QueueRoom::limits() const {
  const std::lock_guard lock(mutex_);
  return limits_;
}

void QueueRoom::set_limits(const Limits& limits) {
  std::unique_lock lock(mutex_);
  limits_ = limits;
  const bool was_awaited = std::exchange(is_awaited_, false);
  lock.unlock();
  if (was_awaited) signals_.wake();
}

}  // namespace fanlog
