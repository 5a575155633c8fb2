#pragma once

#include "sink/postgres/write/layout.h"
#include "sink/target/net_changes.h"

namespace fanlog::pg {

// Applies the net changes of a table without a key. It finds many rows in one scan, or through an index if one suits,
// and compares them by their text, which every type has. All removals precede all additions, so the order of changes
// breaks no constraint.
Drift apply_without_key(Session& session, const Layout& layout, const NetChanges& net);

}  // namespace fanlog::pg
