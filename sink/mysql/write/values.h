#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "scheme/change.h"
#include "scheme/rules/unfit.h"
#include "sink/mysql/ddl/table_spec.h"
#include "sink/mysql/session.h"

// Cells as SQL, and stored values as cells.
namespace fanlog::mysql_sink {

// A value that its column cannot hold. Whoever catches it adds the table and the remedy.
class UnfitValue : public Error {
 public:
  UnfitValue(const ColumnSpec& unfit, std::string_view text, bool too_long);

  // Throws an Error with this one's cause and the rule that maps the value.
  [[noreturn]] void advise(const TableSpec& table, const std::string& sink) const;

 private:
  ColumnId column_;
  bool is_too_long_;
};

size_t count_characters(std::string_view text);

// Throws the UnfitValue that writing the row would.
void require_fit_row(const TableSpec& table, Row row);

// The cell is not unchanged. Throws an UnfitValue.
void append_value(Statement& statement, const ColumnSpec& column, Cell cell);
// Appends a condition that holds for the column's values that have just this cell.
void append_exact_match(Statement& statement, const ColumnSpec& column, Cell cell);
// Returns what follows DEFAULT for a cell's text, or nothing if the column cannot have that default.
std::optional<std::string> default_literal(const ColumnSpec& column, std::string_view text);

// What to select for a column, so that no digit is lost. `qualifier` is empty or like "t.".
std::string selected_value(const ColumnSpec& column, std::string_view qualifier = "");
// Returns the cell for what that gave. It points into `selected` or into `buffer`.
Cell read_cell(const ColumnSpec& column, std::optional<std::string_view> selected, std::string& buffer);

}  // namespace fanlog::mysql_sink
