#pragma once

#include <string>

#include "tools/fanlog/status/rows.h"

// What status says of the commits that are made on a writable copy.
namespace fanlog {

// Fills in `writes`, and warns of refused ones. `origin` is null if the stream's origin has not been heard of.
void measure_writes(StatusRow& row, const NodeSpec& spec, const NodeReport* origin);

// Whether a local commit has waited for its outcome for longer than is usual.
bool has_overdue_writes(const StatusRow& row);
// A line on the pending commits, or empty if none is overdue.
std::string describe_pending_writes(const StatusRow& row);

}  // namespace fanlog
