#pragma once

#include <string>
#include <vector>

#include "topology/file.h"

namespace fanlog {

// What would keep the node from starting on this host, each with its remedy: its key, its folders and its port. It
// changes nothing, and does not get in the way of a node that is starting. `answers` says that the node runs, here or
// on another host, so that its address is rightly taken.
std::vector<std::string> find_host_obstacles(const TopologyFile& file, const std::string& node, bool answers);

}  // namespace fanlog
