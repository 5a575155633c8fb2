#pragma once

#include <string>

#include "topology/file.h"

namespace fanlog {

// Leaves the document as `topology.new` in the folder of each of its nodes that is on this host and lacks it.
void leave_in_folders(const TopologyFile& file, const std::string& document);

}  // namespace fanlog
