#include "relay/queue/stream_signals.h"

#include <utility>

namespace fanlog {

uint64_t StreamSignals::activity() const {
  const std::lock_guard lock(mutex_);
  return activity_;
}

void StreamSignals::await_activity(uint64_t seen, std::chrono::milliseconds patience) const {
  std::unique_lock lock(mutex_);
  activity_changed_.wait_for(lock, patience, [&] { return activity_ != seen; });
}

void StreamSignals::wake() {
  {
    const std::lock_guard lock(mutex_);
    ++activity_;
  }
  activity_changed_.notify_all();
}

std::string StreamSignals::gap() const {
  const std::lock_guard lock(mutex_);
  return gap_;
}

void StreamSignals::set_gap(const std::string& gap, uint64_t generation) {
  {
    const std::lock_guard lock(mutex_);
    if (generation != intake_.generation || gap == gap_) return;
    gap_ = gap;
  }
  wake();
}

std::optional<FrameNumber> StreamSignals::oldest_offered() const {
  const std::lock_guard lock(mutex_);
  return oldest_offered_;
}

void StreamSignals::set_oldest_offered(std::optional<FrameNumber> frame) {
  const std::lock_guard lock(mutex_);
  oldest_offered_ = frame;
}

std::optional<Fence> StreamSignals::fence() const {
  const std::lock_guard lock(mutex_);
  return fence_;
}

void StreamSignals::set_fence(Fence fence) {
  {
    const std::lock_guard lock(mutex_);
    fence_ = std::move(fence);
  }
  wake();
}

Intake StreamSignals::intake() const {
  const std::lock_guard lock(mutex_);
  return intake_;
}

void StreamSignals::restart_intake(std::optional<FrameNumber> start, Epoch epoch) {
  const std::lock_guard lock(mutex_);
  intake_ = {intake_.generation + 1, true, start, epoch};
  gap_.clear();
  fence_.reset();
}

}  // namespace fanlog
