#pragma once

#include <string>
#include <vector>

#include "scheme/definition.h"
#include "topology/topology.h"

namespace fanlog {

bool has_writing_sink(const Topology& topology, const std::string& stream);

// The captured tables that the `writes` of some sink name, with their partitions.
std::vector<DefinitionPtr> written_tables(const Catalog& catalog, const Topology& topology, const std::string& stream);

}  // namespace fanlog
