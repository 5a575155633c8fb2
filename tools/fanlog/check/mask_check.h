#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "scheme/definition.h"
#include "topology/topology.h"

namespace fanlog {

constexpr std::string_view kRemedyForUnmatchedMask =
    "Correct the name. If it is yet to come, start without that mask, and add it with `fanlog activate --masks-ahead`";

bool has_any_mask(const Topology& topology);

// A misspelt mask hides nothing, and no later correction takes the values back. So this returns a sentence for each
// mask of the origin's sinks in `wanted` that names no column of `catalog`. It spares those that an activation has put
// into `running`, which may be null, as they are ahead of their columns on purpose or have outlived them.
std::vector<std::string> find_unmatched_masks(const Topology& wanted, const std::string& origin, const Catalog& catalog,
                                              const Topology* running);

}  // namespace fanlog
