#pragma once

#include <vector>

#include "origin/writes/row_cache.h"

namespace fanlog {

// A trigger that stamps each update, as with its time, leaves a value on the source that no copy ever had. Every second
// update of a row that a copy makes while it is cut off would then be a conflict. So this finds out by trial, under a
// savepoint, which of the `contested` cells the source sets by itself when it is given `cells` for the locked `row`.
std::vector<size_t> find_rewritten_cells(WriteSession& session, const CachedRow& row, const std::vector<Cell>& cells,
                                         const std::vector<size_t>& contested);

}  // namespace fanlog
