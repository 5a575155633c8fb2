#pragma once

#include <limits>

#include "relay/control/report.h"
#include "relay/node/peers.h"
#include "relay/queue/disk_queue.h"

namespace fanlog::link {

// Whether a sink cannot release its frames until further frames arrive. That is so until its loads have ended, and
// until the answers to its audit have come.
bool keeps_frames_until_more_come(const RoleReport& sink, const DiskQueue& queue);

constexpr FrameNumber kNothingNeeded{std::numeric_limits<uint64_t>::max()};

// The first frame of the lane that capture or apply still needs, or kNothingNeeded if neither reads the lane.
FrameNumber first_needed_by_role(DiskQueue& queue, const Peers& peers, LaneId lane, const LaneSummary& held);

// Whether old live segments move to a working archive, from which children can still be served.
bool is_archiving(const QueuePolicy& policy, const Lane& live);

}  // namespace fanlog::link
