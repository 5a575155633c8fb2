#pragma once

#include <string>

#include "topology/file.h"

// What a role swap does to the topology. The links between the origin and the sink turn round, and all others stay. If
// it is `forced`, the origin's other children also get a new parent.
namespace fanlog {

// Whether the sink keeps all that its origin captures, under the same names.
bool keeps_everything(const Topology& topology, const std::string& sink);

// Throws a UsageError unless `sink` is such a sink, and can catch up.
void require_promotable(const Topology& topology, const std::string& sink);

// The file's `text` after the swap, with its comments. Throws a UsageError if it is not laid out in sections.
std::string promoted_text(const std::string& text, const TopologyFile& file, const std::string& sink, bool forced);

// The version after `running` in which `sink` is the origin from `epoch` on. `wanted` is the promoted text as read.
Topology promoted_version(const Topology& running, const Topology& wanted, const std::string& sink, Epoch epoch,
                          bool forced);

}  // namespace fanlog
