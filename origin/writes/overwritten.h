#pragma once

#include <span>
#include <string>

#include "origin/writes/row_cache.h"

namespace fanlog {

// The values that a proposal replaces under "copy-wins", though its copy had never seen them. They go on record beside
// the refused writes, as the changes that would bring them back.
struct OverwrittenValues {
  // `row` is the source's before the write. `written` has the cells that the write sets, and Unchanged for the others.
  void note_update(const CachedRow& row, std::span<const Cell> written, std::span<const size_t> lost_cells);
  void note_delete(const CachedRow& row, const BoundLayout& layout);

  // It is of the first row.
  std::string detail;
  Proposal undoing;
};

}  // namespace fanlog
