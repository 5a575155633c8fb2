// Which lanes may grow. The hazard is a limit that stops the very frames that would let something be deleted.
#include <algorithm>
#include <utility>

#include "relay/queue/disk_queue.h"

namespace fanlog {
namespace {

constexpr uint64_t kSegmentsPerQueue = 16;
constexpr uint64_t kSmallestSegment = uint64_t{16} << 10U;

}  // namespace

DiskQueue::Usage DiskQueue::usage() const {
  const std::lock_guard lock(mutex_);
  Usage usage;
  for (const auto& [id, lane] : lanes_) {
    const uint64_t bytes = lane->summary().value_or(LaneSummary{}).disk_bytes;
    usage.all += bytes;
    if (id != kLiveLane) usage.side += bytes;
  }
  return usage;
}

bool DiskQueue::has_room(LaneId lane) const {
  const Room room = this->room();
  const Usage used = usage();
  const std::shared_ptr<Lane> found = find(lane);
  const LaneSummary held = found ? found->summary().value_or(LaneSummary{}) : LaneSummary{};
  // A segment can go only when another follows it.
  bool fits = held.segments == 1;
  if (lane != kLiveLane) {
    // Loads leave half of the queue to changes, and have a little room of their own, as a sink may hold changes for
    // them.
    fits = fits || used.side <= room.limit / (used.all < room.limit ? 2 : 8);
    // A sink releases only whole steps, and each lane may hold a part of one.
    fits = fits || (room.has_role && held.in_transaction && held.oldest_open <= released(lane));
  } else if (used.all < room.limit || !found) {
    fits = true;
  } else if (room.has_role && (room.role_needs_more || held.in_transaction)) {
    fits = fits || found->bytes_before(released(lane)) == 0;
  } else if (room.has_role && held.has_open_early) {
    // On a busy source one is always open, so this must not hold while applying what has ended would make room.
    fits = fits || found->bytes_before(std::max(released(lane), held.oldest_open)) == 0;
  }
  if (fits && used.all < room.ceiling) return true;
  const std::lock_guard lock(mutex_);
  room_awaited_ = true;
  return false;
}

DiskQueue::Room DiskQueue::room() const {
  const std::lock_guard lock(mutex_);
  return room_;
}

void DiskQueue::set_room(const Room& room) {
  std::unique_lock lock(mutex_);
  room_ = room;
  const bool awaited = std::exchange(room_awaited_, false);
  lock.unlock();
  if (awaited) wake();
}

void DiskQueue::fit_segments_to(uint64_t queue_bytes) {
  const uint64_t bytes = std::min(options_.segment_bytes, std::max(kSmallestSegment, queue_bytes / kSegmentsPerQueue));
  if (segment_bytes_.exchange(bytes) == bytes) return;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, lane] : lanes_) lane->set_segment_bytes(bytes);
}

void DiskQueue::set_archive(const FileSystem::Path& archive) {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(archive_, archive) == archive) return;
  }
  if (const std::shared_ptr<Lane> live = find(kLiveLane)) live->use_archive(archive);
}

}  // namespace fanlog
