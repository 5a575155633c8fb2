#include "relay/retention/queue_size_limit.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "relay/queue/disk_reserve.h"
#include "support/text/units.h"

namespace fanlog::link {
namespace {

using Seconds = std::chrono::duration<double>;

// Frames that are under way still arrive after a queue stops asking, so it stops short of its limits.
constexpr uint64_t kMostHeadroom = uint64_t{32} << 20U;
constexpr uint64_t kLowDisk = uint64_t{1} << 30U;
constexpr std::chrono::seconds kPauseAfterRefusal{2};
constexpr Seconds kRateMemory{20};
constexpr Seconds kSoon = std::chrono::hours(1);
constexpr Seconds kNever = std::chrono::hours(24 * 365);

uint64_t minus(uint64_t a, uint64_t b) { return a - std::min(a, b); }

}  // namespace

void QueueSizeLimit::measure(Instant now, const DiskQueue& queue, uint64_t max_queue, const Others& others) {
  if (max_queue != max_queue_) sampled_at_.reset();
  max_queue_ = max_queue;
  used_ = queue.lanes().usage();
  by_setting_ = by_disk_ = ceiling_ = UINT64_MAX;
  if (max_queue != 0) {
    // A stream may always have its even share, so that one that is stuck does not stop the others.
    const uint64_t allowed = std::max(max_queue / (others.count + 1), minus(max_queue, others.bytes));
    by_setting_ = allowed - std::min(allowed / 4, kMostHeadroom);
  }
  if (const std::optional<DiskSpace> space = measure_disk(now, queue)) {
    space_ = *space;
    const uint64_t reserve = disk_reserve(space_);
    by_disk_ = minus(used_.all + space_.free, reserve);
    ceiling_ = minus(used_.all + space_.free, reserve / 2);
  }
  measure_growth(now);
}

// A quota does not show in the free space, so a disk that has just refused a write counts as having none.
std::optional<DiskSpace> QueueSizeLimit::measure_disk(Instant now, const DiskQueue& queue) {
  const std::optional<DiskSpace> space = queue.lanes().disk_space();
  const uint64_t refusals = queue.refusals().count;
  if (std::exchange(refusals_, refusals) != refusals) refused_until_ = now + kPauseAfterRefusal;
  if (now >= refused_until_) return space;
  return DiskSpace{.capacity = used_.all, .free = 0};
}

void QueueSizeLimit::measure_growth(Instant now) {
  const Seconds passed = now - sampled_at_.value_or(now);
  if (sampled_at_ && passed < Seconds(1)) return;
  const auto room = static_cast<double>(minus(limit(), used_.all));
  if (sampled_at_) rate_ += ((sampled_room_ - room) / passed.count() - rate_) * std::min(1.0, passed / kRateMemory);
  sampled_at_ = now;
  sampled_room_ = room;
}

std::string QueueSizeLimit::describe() const {
  const std::string used = format_size(used_.all);
  if (by_disk_ < by_setting_)
    return fmt::format("the queue has {}, and its disk {} free", used, format_size(space_.free));
  return fmt::format("the queue has {}, and max_queue is {}", used, format_size(max_queue_));
}

std::string QueueSizeLimit::remedy() const { return by_disk_ < by_setting_ ? "free the disk" : "raise max_queue"; }

std::string QueueSizeLimit::forecast() const {
  const uint64_t room = minus(limit(), used_.all);
  const Seconds left = rate_ > 0 ? Seconds(static_cast<double>(room) / rate_) : kNever;
  const bool disk_is_low =
      by_disk_ != UINT64_MAX && minus(by_disk_, used_.all) < std::min(space_.capacity / 8, kLowDisk);
  const bool is_near = room <= limit() / 2 || (left < kSoon && used_.all >= limit() / 4);
  if (!is_near && !(disk_is_low && by_disk_ < by_setting_)) return {};
  if (room == 0 || left >= kNever) return describe();
  return fmt::format("{}; at this rate it is full in {}", describe(), format_duration(left));
}

}  // namespace fanlog::link
