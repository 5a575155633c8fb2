#pragma once

#include <stop_token>

#include "origin/postgres/origin.h"
#include "relay/control/slow_requests.h"
#include "relay/node/node.h"
#include "sink/sink.h"

// Where a role swap needs both capture and apply, which do not know each other.
namespace fanlog {

// For an origin that may have been a sink. `options` must outlive it.
SinkPast past_as_sink(Node& node, const SinkOptions& options);

// A sink's answer to any request that the node itself does not know.
ControlReply answer_as_sink(Node& node, const SinkOptions& options, SlowRequests& slow, const ControlRequest& request);

// For `teardown`: lets applications write to a database that a swap has closed. Of a sink, it also removes what the
// node had there as an origin.
void undo_swap(const std::string& name, const std::string& url, const std::filesystem::path& folder, Role role);

// Steps down first if the node was an origin.
void run_sink_after_swap(Node& node, SinkOptions options, const std::stop_token& stop);

}  // namespace fanlog
