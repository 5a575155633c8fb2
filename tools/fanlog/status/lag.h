#pragma once

#include "tools/fanlog/status/rows.h"

// Where a node's lag arises: in capture, on the links down to it, or in its apply.
namespace fanlog {

// A stage that adds more than this is a bottleneck.
constexpr double kFarBehindSeconds = 2;

// If the node lacks the origin's newest commit: how much older its own newest is, or that commit's age if that is more.
double commit_gap(const NodeReport& node, const NodeReport& origin);

// Fills in the lags, backlog and bottleneck of a row that has its report. `origin` and `above` may be null.
void measure(StatusRow& row, const NodeReport* origin, const StatusRow* above);

}  // namespace fanlog
