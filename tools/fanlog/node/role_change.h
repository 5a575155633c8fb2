#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "origin/swap/promotion.h"
#include "relay/control/slow_requests.h"
#include "relay/node/node.h"
#include "sink/sink.h"

// The steps of a role swap that need both capture and apply, which do not know each other.
namespace fanlog {

// Lets an origin finish what it did as a sink, if it was one. `options` must outlive the result.
SinkPast past_as_sink(Node& node, const SinkOptions& options);

// A sink's answer to any request that the node itself does not know.
ControlReply answer_as_sink(Node& node, const SinkOptions& options, SlowRequests& slow, const ControlRequest& request);

// Lets applications write to a database that a swap has closed, as a part of `fanlog teardown`. For a sink, it also
// removes what the node had there as an origin.
void undo_swap(const std::string& name, const std::string& url, const std::filesystem::path& folder, Role role);

// Runs a sink, which first steps down if the node was an origin.
void run_sink_after_swap(Node& node, SinkOptions options, const std::stop_token& stop);

}  // namespace fanlog
