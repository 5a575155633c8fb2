#pragma once

#include <map>
#include <string>

#include "topology/settings/node_settings.h"

namespace fanlog {

// Works out each node's `spec.parents` from its `from`. Refuses a parent that is missing, has no address or does not
// carry the stream, a stream that is ambiguous, and a cycle.
void resolve_parents(std::map<std::string, NodeDraft>& nodes);

}  // namespace fanlog
