#pragma once

#include <map>
#include <optional>
#include <vector>

#include "relay/queue/disk_queue.h"
#include "support/runtime/clock.h"

namespace fanlog::link {

// Fetches live frames that a child asks for and the queue lacks, because they are damaged or older than its first. The
// sender names the first, the fetcher gets it and those after it from a parent, and they become a segment.
class Backfill {
 public:
  Backfill(DiskQueue& queue, const Clock& clock) : queue_(queue), clock_(clock) {}

  // The oldest frame that a parent offers.
  std::optional<FrameNumber> reach() const { return reach_; }
  void set_reach(std::optional<FrameNumber> reach) { reach_ = reach; }

  // False if no parent has the frame. It fills one hole at a time, so ask again when it is no longer `busy`.
  bool ask_for(FrameNumber frame);
  bool busy() const { return next_.has_value(); }

  // The frame to fetch, while it is `busy`.
  FrameNumber next() const { return next_.value(); }
  void take(const Frame& frame, uint64_t generation);
  // The frames cannot be stored now. The child that waits for them may be what keeps the disk full, so if that lasts
  // they count as lost.
  void note_no_room();
  void give_up();
  void reset();

 private:
  FrameNumber first() const { return next() - frames_.size(); }

  DiskQueue& queue_;
  const Clock& clock_;
  std::optional<FrameNumber> reach_;
  std::optional<FrameNumber> next_;
  std::vector<Frame> frames_;
  // Frames that no parent had, and until when that is believed.
  std::map<FrameNumber, Instant> lost_;
  // The last hole for which there was no room, and since when.
  std::optional<FrameNumber> blocked_;
  Instant blocked_since_;
};

}  // namespace fanlog::link
