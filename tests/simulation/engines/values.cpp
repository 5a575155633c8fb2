#include "tests/simulation/engines/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace fanlog::test {

std::string text_of(ColumnId column, uint32_t value) {
  constexpr size_t kLargeNoteBytes = 70;
  std::string text = std::to_string(value);
  if (column == kNoteColumn && value >= kFirstLargeNote) text.resize(kLargeNoteBytes, '~');
  return text;
}

std::optional<uint32_t> value_of(ColumnId column, std::string_view text) {
  uint32_t value = 0;
  std::from_chars(text.begin(), text.end(), value);
  if (value == 0 || text != text_of(column, value)) return std::nullopt;
  return value;
}

std::string describe_difference(const Rows& expected, const Rows& found) {
  const auto [wanted, held] = std::mismatch(expected.begin(), expected.end(), found.begin(), found.end());
  const bool lacks = held == found.end() || (wanted != expected.end() && *wanted < *held);
  const Values& row = lacks ? *wanted : *held;
  return fmt::format("{} ({})", lacks ? "lacks the row" : "should not have the row",
                     fmt::join(row.begin() + 1, row.end(), ", "));
}

std::vector<Cell>& RowCells::of(const Values& row, const std::vector<ColumnId>& columns) {
  cells_.clear();
  for (const ColumnId column : columns) {
    if (row[column] != 0) texts_[column] = text_of(column, row[column]);
    cells_.push_back(row[column] == 0 ? Cell::null() : Cell::value(texts_[column]));
  }
  return cells_;
}

std::vector<ColumnId> columns_of(const Table& table) {
  std::vector<ColumnId> ids;
  ids.reserve(table.columns.size());
  for (const Column& column : table.columns) ids.push_back(column.id);
  return ids;
}

}  // namespace fanlog::test
