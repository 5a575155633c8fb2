#pragma once

#include <map>
#include <vector>

#include "relay/queue/stream_queue.h"
#include "support/crypto.h"
#include "tests/simulation/base/dice.h"
#include "tests/simulation/base/trace.h"

namespace fanlog::test {

// Plays capture on the origin, and keeps the history that everything is checked against.
class FrameSource {
 public:
  struct Lane {
    Audience addressees;
    std::vector<Frame> frames;
    // The frames before this one were called synced or were sent. Only later ones may be lost or replaced.
    FrameNumber promised = 0;

    bool has_ended() const { return !frames.empty() && frames.back().header().ends_lane; }
  };

  FrameSource(const SecretKey& key, Audience sinks, Dice& dice, Trace& trace, bool keeps_frames_small);

  // Checks what a restart has left, and goes on from there.
  void resume(StreamQueue& queue);
  // Appends a frame to some lane, if that has room.
  void write(StreamQueue& queue);
  void end_side_lanes(StreamQueue& queue);
  void note_synced(StreamQueue& queue);
  void note_sent(const Frame& frame);

  // Checks that the frame is the one that was promised under its number, with all that `sinks` need.
  void check(const Frame& frame, LaneId lane, FrameNumber number, const Audience& sinks) const;
  const std::map<LaneId, Lane>& lanes() const { return lanes_; }
  FrameNumber head() const { return FrameNumber(lanes_.at(kLiveLane).frames.size()); }

 private:
  void append(StreamQueue& queue, LaneId id, bool ends_lane);
  Audience some_of(const Audience& sinks);
  std::string make_bytes();

  const SecretKey& key_;
  const Audience sinks_;
  Dice& dice_;
  Trace& trace_;
  const bool keeps_frames_small_;
  std::map<LaneId, Lane> lanes_{{kLiveLane, {}}};
  LaneId newest_lane_ = kLiveLane;
};

}  // namespace fanlog::test
