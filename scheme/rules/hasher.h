#pragma once

#include "scheme/audit.h"
#include "scheme/rules/shape.h"

namespace fanlog {

// Returns a hasher for rows that have the view's cells.
inline RowHasher hasher_for(const TableView& view) {
  std::vector<ValueKind> kinds;
  kinds.reserve(view.cells.size());
  for (const TableView::Kept& cell : view.cells) kinds.push_back(cell.column->kind);
  return {std::move(kinds), view.key};
}

}  // namespace fanlog
