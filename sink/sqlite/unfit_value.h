#pragma once

#include <string>
#include <string_view>

#include "scheme/rules/shape.h"
#include "sink/sqlite/dialect.h"
#include "support/error.h"

namespace fanlog::sqlite {

// A value that its column's form would round, or that SQLite would then sort wrongly. Those who catch it on its way up
// add the row and the table.
class UnfitValue : public Error {
 public:
  UnfitValue(const StoredColumn& column, std::string_view text);

  // Throws an Error with this one's cause, and the rule that gives the column a form which holds the value.
  [[noreturn]] void advise(const TableView& view, const std::string& sink) const;

  // The table's name in the file. Only DDL sets it, which works on many tables in one call.
  std::string table;

 private:
  ColumnId column_;
  bool can_be_rounded_;
};

// Returns "row (a, b)=(1, 2)" for messages. It names the key, or else the first columns.
std::string describe_row(const Layout& layout, const std::vector<Cell>& cells);

}  // namespace fanlog::sqlite
