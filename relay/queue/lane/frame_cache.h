#pragma once

#include <deque>

#include "relay/queue/lane/segment.h"

namespace fanlog {

// The newest frames of a lane, already parsed, so that readers that keep up never touch the disk. It has no lock.
class FrameCache {
 public:
  struct Entry {
    Frame frame;
    // Where a reader goes on after this frame.
    LaneCursor after;
  };

  explicit FrameCache(size_t most_bytes) : most_bytes_(most_bytes) {}

  // Null if the frame is not here.
  const Entry* find(FrameNumber number) const {
    if (entries_.empty() || number >= entries_.back().after.number) return nullptr;
    const uint64_t age = entries_.back().after.number - number;
    return age <= entries_.size() ? &entries_[entries_.size() - age] : nullptr;
  }

  // The frame must follow the one that was added last. The oldest make room for it.
  void add(Entry entry) {
    bytes_ += size_of(entry);
    entries_.push_back(std::move(entry));
    for (; bytes_ > most_bytes_ || entries_.size() > kMostFrames; entries_.pop_front())
      bytes_ -= size_of(entries_.front());
  }

  void clear() {
    entries_.clear();
    bytes_ = 0;
  }

 private:
  // About what a parsed frame takes in memory beside its bytes.
  static constexpr size_t kOverhead = 1024;
  // Small frames then reuse memory that is still in the processor's cache. A reader that is further behind is in no
  // hurry.
  static constexpr size_t kMostFrames = 256;

  static size_t size_of(const Entry& entry) { return entry.frame.bytes().size() + kOverhead; }

  const size_t most_bytes_;
  std::deque<Entry> entries_;
  size_t bytes_ = 0;
};

}  // namespace fanlog
