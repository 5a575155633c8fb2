#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/change.h"
#include "scheme/definition.h"

// The rows of the fake databases. Every value is a number, so that whole tables can be compared at every commit.
namespace fanlog::test {

// Every table has these columns, and DDL adds and drops others.
constexpr ColumnId kIdColumn = 1;
constexpr ColumnId kRegionColumn = 2;
constexpr ColumnId kNoteColumn = 3;
constexpr ColumnId kAmountColumn = 4;
constexpr ColumnId kLastColumn = 7;

// A note from this number on has a long text, which the source leaves out of an update that does not change it.
constexpr uint32_t kFirstLargeNote = 1000;

// A row's values by column id, with 0 for NULL. No column has the id 0, so the source keeps the row's own id there.
using Values = std::array<uint32_t, kLastColumn + 1>;
using Rows = std::vector<Values>;

std::string text_of(ColumnId column, uint32_t value);
// Nothing if `text_of` cannot have made the text.
std::optional<uint32_t> value_of(ColumnId column, std::string_view text);
// Names the first row that only one of two sorted tables has.
std::string describe_difference(const Rows& expected, const Rows& found);

// A row as cells, with the texts that they point into.
class RowCells {
 public:
  // The cells last until the next call.
  std::vector<Cell>& of(const Values& row, const std::vector<ColumnId>& columns);

 private:
  std::array<std::string, kLastColumn + 1> texts_;
  std::vector<Cell> cells_;
};

std::vector<ColumnId> columns_of(const Table& table);

}  // namespace fanlog::test
