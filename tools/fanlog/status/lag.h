#pragma once

#include "tools/fanlog/status/rows.h"

// Where a node's lag arises: in capture, on the links down to it, or in its apply.
namespace fanlog {

// A stage that adds more than this is a bottleneck.
constexpr double kFarBehindSeconds = 2;

// How far the node's queue is behind the origin's, in seconds. If it lacks the origin's newest commit, that is the
// time from its own newest commit to that one, or that one's age if this is more.
double commit_gap(const NodeReport& node, const NodeReport& origin);

// Fills in the lags, backlog and bottleneck of a row that has its report. `origin` and `above` may be null.
void measure(StatusRow& row, const NodeReport* origin, const StatusRow* above);

}  // namespace fanlog
