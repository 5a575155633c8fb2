#pragma once

#include "origin/context.h"
#include "relay/control/control.h"

// An order travels in the live lane, behind all that its sink has not taken. A halted sink whose queue is full takes
// nothing, so the very order that would free it could never arrive. Such a sink also gets a notice of the order, in a
// side lane so small that no full queue refuses it.
namespace fanlog {

// Whether the request is an order that can end a halt, and its sink says that it is halted.
bool needs_notice(const OriginContext& origin, const ControlRequest& request);

// Writes the notice into the new side lane `lane`. An order that will be refused gets none.
void send_notice(const OriginContext& origin, const ControlRequest& request, LaneId lane);

}  // namespace fanlog
