#include "relay/queue/queue_room.h"

#include <algorithm>
#include <utility>

namespace fanlog {

bool QueueRoom::has_room(LaneId lane) const {
  const Limits room = limits();
  const QueueUsage used = lanes_.usage();
  const std::shared_ptr<Lane> found = lanes_.find(lane);
  const LaneSummary held = found ? found->summary().value_or(LaneSummary{}) : LaneSummary{};
  // A lane with a single segment may always grow, because a segment can be deleted only once another follows it.
  bool fits = held.segments == 1;
  if (lane != kLiveLane) {
    // Loads leave half of the queue to changes. They keep a little room of their own in a full queue, as a sink may
    // be holding changes until a load is complete.
    fits = fits || used.side <= room.limit / (used.all < room.limit ? 2 : 8);
    // A sink releases a load's frames only in whole steps, so a lane may grow to complete the step that the sink waits
    // for.
    fits = fits || (room.has_role && held.in_transaction && held.oldest_open <= lanes_.released(lane));
  } else if (used.all < room.limit || !found) {
    fits = true;
  } else if (room.has_role && (room.role_needs_more || held.in_transaction)) {
    fits = fits || found->bytes_before(lanes_.released(lane)) == 0;
  } else if (room.has_role && held.has_open_early) {
    // An open early transaction lets the lane pass its limit only if no frame before that transaction can be freed. A
    // busy source always has one open, so the limit would otherwise never apply.
    fits = fits || found->bytes_before(std::max(lanes_.released(lane), held.oldest_open)) == 0;
  }
  if (fits && used.all < room.ceiling) return true;
  const std::lock_guard lock(mutex_);
  is_awaited_ = true;
  return false;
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
