#pragma once

#include "scheme/audit.h"
#include "scheme/rules/shape.h"

namespace fanlog {

// An audit compares a number that is stored as one by its value, and all else by its text.
inline RowHasher::Match match_of(const TableView::Kept& cell) {
  const Column& column = *cell.column;
  if (cell.form == ColumnForm::Real) return RowHasher::Match::NearestDouble;
  if (column.kind == ValueKind::Float32 || column.kind == ValueKind::Float64) return RowHasher::Match::Float;
  const bool drops_zeros = column.kind == ValueKind::Decimal && cell.form != ColumnForm::Exact;
  return drops_zeros ? RowHasher::Match::Decimal : RowHasher::Match::Text;
}

// Returns a hasher for rows that have the view's cells.
inline RowHasher hasher_for(const TableView& view) {
  std::vector<RowHasher::Match> matches;
  matches.reserve(view.cells.size());
  for (const TableView::Kept& cell : view.cells) matches.push_back(match_of(cell));
  return {std::move(matches), view.key};
}

}  // namespace fanlog
