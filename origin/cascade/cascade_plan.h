#pragma once

#include <set>

#include "origin/cascade/cascade_state.h"
#include "origin/stream/routing.h"

namespace fanlog {

// The indexes and links that the sinks need. The indexes are unread, and have no ids. `children` are the catalog's
// tables that have cascading keys. One needs an index if a sink keeps it, or if a cascade can pass through it to a
// table that a sink keeps.
CascadeState plan_cascades(const Catalog& catalog, const std::set<TableId>& children, const Routing& routing);

}  // namespace fanlog
