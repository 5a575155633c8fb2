#pragma once

#include <cstdint>
#include <limits>
#include <mutex>

#include "relay/queue/lane_set.h"

namespace fanlog {

// Decides which lanes may grow. The hazard is a limit that stops the very frames that would let something be deleted,
// so a lane may pass the limit for as long as nothing else can make room. Safe to call from any thread.
class QueueRoom {
 public:
  struct Limits {
    // At this many bytes, lanes stop taking frames, except those that must grow before anything can be deleted.
    uint64_t limit = std::numeric_limits<uint64_t>::max();
    // At this many bytes those wait too, as the disk is about to refuse writes.
    uint64_t ceiling = std::numeric_limits<uint64_t>::max();
    // The node's role reads the live lane, and so cannot release a transaction before it has all of it.
    bool has_role = false;
    // The role can release no frame at all before it gets further ones.
    bool role_needs_more = false;
    // The role is loading tables. The live lane then stops short of the ceiling, so that the loads can still end.
    bool role_loads = false;
  };

  QueueRoom(const LaneSet& lanes, StreamSignals& signals) : lanes_(lanes), signals_(signals) {}

  // Whether the lane should take another frame now. After it has returned false, the next `set_limits` wakes those who
  // wait on the signals.
  bool has_room(LaneId lane) const;
  // Whether the lane must refuse even the frames that are under way.
  bool is_at_ceiling(LaneId lane = kLiveLane) const;
  // StreamQueue says what these two mean.
  bool waits_for_release(LaneId lane, FrameNumber frame) const;
  bool is_filled_from(FrameNumber frame) const;

  Limits limits() const;
  void set_limits(const Limits& limits);

 private:
  bool meets_ceiling(LaneId lane, const LaneSummary& held, uint64_t excess) const;

  const LaneSet& lanes_;
  StreamSignals& signals_;

  mutable std::mutex mutex_;
  Limits limits_;
  // Someone was told that there is no room.
  mutable bool is_awaited_ = false;
};

}  // namespace fanlog
