#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "tests/simulation/frames/frame_source.h"

namespace fanlog::test {

// Plays apply on a sink. Like a database, it remembers what it has applied whatever happens to the node.
class FrameSink {
 public:
  FrameSink(SinkId sink, const FrameSource& source, Trace& trace) : sinks_{sink}, source_(source), trace_(trace) {}

  void resume(StreamQueue& queue);
  // Call it before the queue goes.
  void suspend() { readers_.clear(); }
  // Applies and checks up to `limit` frames of each lane.
  void apply(StreamQueue& queue, unsigned limit);
  // From now on frames that it needs may be gone. It then starts over, as a sink that loads again.
  void allow_gaps() { allows_gaps_ = true; }
  // The lane may stay incomplete. A real sink asks for its tables again.
  void allow_loss_of(LaneId lane) { lost_lanes_.insert(lane); }

  // Empty if it has all that it is due.
  std::string lacks() const;

 private:
  void apply_lane(StreamQueue& queue, LaneId lane, unsigned limit);
  void on_frame_lost(StreamQueue& queue, LaneId lane, const std::string& why);
  void start_over(StreamQueue& queue, const std::string& why);

  const Audience sinks_;
  const FrameSource& source_;
  Trace& trace_;
  std::map<LaneId, FrameNumber> applied_{{kLiveLane, 0}};
  std::map<LaneId, std::unique_ptr<LaneReader>> readers_;
  std::set<LaneId> lost_lanes_;
  bool allows_gaps_ = false;
  // This is set from a gap until it has a live frame again.
  bool rejoining_ = false;
};

}  // namespace fanlog::test
