#pragma once

#include <string>
#include <vector>

#include "tools/fanlog/monitor/watcher.h"

// The JSON that only the monitor's own page reads.
namespace fanlog::monitor {

// The tree's status, with its age and the error in the topology file.
std::string tree_json(const Sight& sight);

// The node's plots, tables and audits. `step` is the time between two points of a plot.
std::string node_json(const Sight& sight, const StatusRow& row, const std::vector<Point>& points, int64_t step);

// The changes of scheme of all streams, newest first.
std::string timeline_json(const Sight& sight);

}  // namespace fanlog::monitor
