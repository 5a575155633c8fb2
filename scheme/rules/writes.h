#pragma once

#include "scheme/rules/lineage.h"
#include "scheme/rules/shape.h"

namespace fanlog {

// Fills in what `writes`, `counters` and `read_only` say of a view whose cells and key are known.
void choose_writes(TableView& view, const Lineage& lineage, const Rules& rules);

}  // namespace fanlog
