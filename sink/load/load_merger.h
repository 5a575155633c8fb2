#pragma once

#include <vector>

#include "sink/context.h"

namespace fanlog {

// Brings tables that have all of their loaded rows closer to the live lane's position, by a bounded batch of the
// changes that were passed over meanwhile, and commits. Those that get there go live.
//
// Rows from one snapshot need just the transactions that it did not see. Rows from many are a mix of moments, but
// replaying all since the first of them converges, because the source wins and every change carries its whole row. The
// exception is a change of key with an unchanged cell, whose value may have slipped between two ranges. That table is
// loaded again under one snapshot.
void merge_loads(const SinkContext& context, const std::vector<TableId>& tables);

}  // namespace fanlog
