#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "origin/source.h"
#include "scheme/handover_state.h"

// The new origin's part in a role swap. A write that its database took before capture began would be in no stream, so
// applications are kept out until the stream has forked. If the process ends before the fork's checkpoint is saved, the
// next start repeats every step.
namespace fanlog {

// What a promoted origin needs done by the sink that it used to be. Both functions may throw an Error, and are then
// called again.
struct SinkPast {
  // Applies what is left in the queue. Returns nothing if the database holds no position.
  std::function<std::optional<HandoverState>(const std::stop_token&)> drain;
  // Removes the position from the database.
  std::function<void()> forget;
};

// Makes the sink's database the source, and forks the stream where that stands. `set_up` is `CaptureSession::set_up`
// with its arguments. Returns false if this origin was not promoted, or its database holds no sink's position.
bool take_over(const OriginContext& origin, LiveWriter& live, CaptureSession& session, EpochStart start,
               const SinkPast& past, const std::stop_token& stop, const std::function<SourcePosition()>& set_up);

// Lets applications write, if a takeover has yet to do so.
void finish_takeover(const OriginContext& origin, CaptureSession& session, const SinkPast& past);

}  // namespace fanlog
