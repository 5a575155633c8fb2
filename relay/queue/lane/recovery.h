#pragma once

#include <cstdint>

#include "relay/queue/lane/segment.h"

// After a crash, the first record that does not check is either a torn write, which nobody relies on, or damage to
// a frame that was acknowledged. Every record says how far the lane was synced, so a later record tells them apart.
//
//   a later record or mark says that the frame was synced    damage: throw, or cut if it can be fetched again
//   none does                                                torn: cut it and all that follows
namespace fanlog {

enum class OnDamage { Throw, Cut };

struct RecoveredLane {
  // Empty if the lane has no frame.
  Segments segments;
  FrameNumber next = 0;
  // Where the newest frame's record starts in the last segment, whose file ends with it.
  uint64_t newest_offset = 0;
};

// Reads only the segments that may hold unsynced frames, as a rule the last. All that it leaves is synced.
// What it throws on damage is FrameLost.
RecoveredLane recover_lane(FileSystem& disk, const FileSystem::Path& folder, OnDamage on_damage);

}  // namespace fanlog
