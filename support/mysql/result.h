#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fanlog::mysql {

// A column of a result.
struct Field {
  std::string name;
};

// The whole outcome of one statement.
struct Result {
  int rows() const { return fields.empty() ? 0 : static_cast<int>(cells.size() / fields.size()); }
  int columns() const { return static_cast<int>(fields.size()); }
  bool is_null(int row, int column) const { return !cell(row, column); }
  // NULL is empty.
  std::string_view text(int row = 0, int column = 0) const;
  std::string string(int row = 0, int column = 0) const { return std::string(text(row, column)); }
  int64_t integer(int row = 0, int column = 0) const;
  // Takes 1, ON and YES for true.
  bool boolean(int row = 0, int column = 0) const;
  const std::optional<std::string>& cell(int row, int column) const;
  // The number after a label in `info`, such as "Duplicates". There is none after a statement of one row.
  std::optional<uint64_t> count_of(std::string_view label) const;

  std::vector<Field> fields;
  // Row after row.
  std::vector<std::optional<std::string>> cells;
  // The rows that a statement wrote. An UPDATE counts those that it matched, changed or not.
  uint64_t affected = 0;
  unsigned warnings = 0;
  // The server's summary, such as "Records: 3  Duplicates: 1  Warnings: 0".
  std::string info;
};

}  // namespace fanlog::mysql
