#pragma once

#include <functional>
#include <string>

#include "origin/stream/lane_writer.h"
#include "relay/node/node.h"

namespace fanlog {

// Has one lane's frames written in the newest format that all nodes of the stream read, signed with the node's key,
// sealed if its topology says so, and queued. `synced_by` is asked for each frame.
LaneWriter::Output queue_output(
    Node& node, const std::string& stream, const LaneLimits& limits = {},
    std::function<SyncedBy()> synced_by = [] { return SyncedBy::Queue; });

}  // namespace fanlog
