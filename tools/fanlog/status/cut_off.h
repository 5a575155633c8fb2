#pragma once

#include <vector>

#include "tools/fanlog/status/rows.h"
#include "topology/topology.h"

namespace fanlog {

// Sets `cut_off` in the rows of nodes that no change can reach. Such a node is not shown as streaming or healthy,
// unless it is silent within its `offline_ok`.
void mark_cut_off(const Topology& topology, std::vector<StatusRow>& rows);

}  // namespace fanlog
