#pragma once

#include <string>

#include "topology/topology.h"

// A parent's queue holds the rows of every sink beneath it, so a sink's masks are only as good as those of its
// children.
namespace fanlog {

// Says which column `sink` would get in the clear through the host of a sink that masks it, if it took `stream` from
// `parent`, and what to do about it. The text is empty if there is none, or the origin seals its rows.
std::string mask_bypass(const Topology& topology, const std::string& sink, const std::string& parent,
                        const std::string& stream);

}  // namespace fanlog
