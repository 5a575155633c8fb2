#pragma once

#include <memory>
#include <optional>

#include "relay/queue/stream_queue.h"

namespace fanlog {

// Reads the pieces of one early transaction out of the live lane, passing over the frames between them.
class EarlyPieces {
 public:
  EarlyPieces(StreamQueue& queue, FrameNumber first_piece)
      : reader_(queue.read(kLiveLane, first_piece)), first_piece_(first_piece), next_(first_piece) {}

  // Nothing if there is no further piece before frame `until`, which the caller has seen in the queue.
  std::optional<Frame> next(FrameNumber until);
  FrameNumber first_unread() const { return next_; }

 private:
  std::unique_ptr<LaneReader> reader_;
  FrameNumber first_piece_;
  FrameNumber next_;
};

}  // namespace fanlog
