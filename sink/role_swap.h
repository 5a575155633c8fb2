#pragma once

#include <optional>
#include <stop_token>

#include "relay/node/node.h"
#include "scheme/handover_state.h"
#include "sink/sink.h"

// A sink's last act before it becomes the origin, and its first after it was.
namespace fanlog {

// Applies the whole transactions that are left in the queue. Returns nothing if the target has no position.
std::optional<HandoverState> drain(Node& node, const SinkOptions& options, const std::stop_token& stop);

// Takes the target's rows to be the stream's at the handover state's position, with no load and no audit. Does nothing
// if the target has a position.
void join_in_place(Node& node, const SinkOptions& options, const HandoverState& handover_state,
                   const std::stop_token& stop);

}  // namespace fanlog
