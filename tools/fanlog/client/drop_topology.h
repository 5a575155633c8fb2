#pragma once

#include <set>
#include <string>

#include "topology/file.h"

namespace fanlog {

// Leaves the document as `topology.new` in the folder of each of its nodes that is on this host and lacks it. Returns
// the nodes whose folders have it now.
std::set<std::string> leave_in_folders(const TopologyFile& file, const std::string& document);

}  // namespace fanlog
