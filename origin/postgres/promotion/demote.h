#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#include "origin/postgres/shared.h"
#include "relay/control/slow_requests.h"
#include "scheme/handover_state.h"

// The old origin's part in a role swap. It closes its source to writes, captures up to a last frame, and stays there,
// also across restarts, until it is made a sink or the swap is called off.
namespace fanlog {

// Answers Examine, Close and Reopen.
ControlReply answer_swap_request(OriginShared& shared, SlowRequests& slow, const ControlRequest& request);

// At the marker of a Close request. It throws to end the capture.
void hand_over(OriginShared& shared, const ControlRequest& request);

// Throws an Error with the ways on if the last frame is written.
void require_no_handover(const OriginShared& shared);

// For a sink that was the origin, and does nothing if the database shows no trace of that. Closes the database, and
// removes what the origin had there. Before that it calls `join` if the rows are known to be the stream's.
void step_down(pg::Connection& database, const std::string& name, const std::filesystem::path& folder,
               StreamQueue& queue, const std::stop_token& stop, const std::function<void(const HandoverState&)>& join);

}  // namespace fanlog
