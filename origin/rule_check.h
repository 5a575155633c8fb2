#pragma once

#include <string>

#include "origin/source_options.h"
#include "topology/topology.h"

namespace fanlog {

// Adds what `fanlog check` has to say of the rules of an origin's sinks, on any kind of source.
void check_rules(const Catalog& catalog, const Topology& topology, const std::string& name, SourceFindings& findings);

}  // namespace fanlog
