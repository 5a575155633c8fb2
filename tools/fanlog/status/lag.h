#pragma once

#include "tools/fanlog/status/rows.h"

// Where a node's lag arises: in capture, on the links down to it, or in its apply. And whether that lag is a fault.
namespace fanlog {

// A stage that adds more than this is a bottleneck.
constexpr double kFarBehindSeconds = 2;

// Fills in the lags, backlog and bottleneck of a row that has its report. `origin` and `above` may be null.
void measure(StatusRow& row, const NodeReport* origin, const StatusRow* above);

// Holds a reachable node's own word against its lag, once the row is measured and has its health. A node that is behind
// is not shown as streaming, and one that is behind and gets nowhere is stalled, and so unhealthy.
void judge_lag(StatusRow& row, const NodeReport* origin, const StatusRow* above);

}  // namespace fanlog
