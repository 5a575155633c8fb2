#pragma once

#include <algorithm>

#include "tests/simulation/engines/values.h"

// The tables that the source and the copies all write. They have the usual columns.
namespace fanlog::test {

// Its amounts are counters, and its rows stay.
constexpr TableId kStockTable = 6;
// Each transaction inserts one row, whose id is the transaction's *token*. Its region is the id of a row of the stock,
// whose amount the transaction raises by the sale's.
constexpr TableId kSaleTable = 7;
// A few rows on which all writers meet. Its amounts may have a unique index.
constexpr TableId kItemTable = 8;

constexpr uint32_t kStockRows = 3;
constexpr uint32_t kFirstStockAmount = 100;

inline bool has_unique_amounts(const Table& table) { return !table.indexes.empty(); }

inline const Values* find_row(const Rows& rows, uint32_t id) {
  const auto found = std::ranges::find_if(rows, [&](const Values& row) { return row[kIdColumn] == id; });
  return found == rows.end() ? nullptr : &*found;
}

inline bool have_same_amount(const Values& one, const Values& other) {
  return one[kIdColumn] != other[kIdColumn] && one[kAmountColumn] == other[kAmountColumn];
}

inline bool has_amount_of(const Rows& rows, const Values& row) {
  return std::ranges::any_of(rows, [&](const Values& other) { return have_same_amount(row, other); });
}

inline bool has_equal_amounts(const Rows& rows) {
  return std::ranges::any_of(rows, [&](const Values& row) { return has_amount_of(rows, row); });
}

inline std::string pack_row(const Values& row, const std::vector<ColumnId>& columns) {
  RowCells cells;
  std::string packed;
  for (const Cell cell : cells.of(row, columns)) put_cell(packed, cell);
  return packed;
}

}  // namespace fanlog::test
