#pragma once

#include <optional>
#include <string>
#include <vector>

#include "origin/load/table_reader.h"
#include "scheme/mysql/native_table.h"
#include "support/mysql/connection.h"

namespace fanlog::mysql_source {

// The order of a table's key in its index, in which no two rows tie. Only the server compares keys, so a bookmark holds
// them as a SELECT gave them, in their columns' own character sets.
class KeyOrder {
 public:
  // Gives nothing unless a comparison with literals is sure to agree with the index.
  static std::optional<KeyOrder> find(const Table& table, const mysql::NativeTable& native);

  // This goes into `Bookmark::order`.
  std::string identity() const;
  ColumnId first_column() const { return parts_.front().column.id; }
  // The clause that follows the table's name, so that the server reads by the index and sorts nothing.
  std::string index_hint() const;
  std::string order_by() const;
  // The condition for the rows beyond a bookmark that has a key.
  std::string beyond(const Bookmark& bookmark) const;
  // If the key begins with an integer, this returns the conditions for the rows beyond `count` places. They follow
  // `last` and each other at `share` of the distance from `first` to `last`. It returns none if that is too short.
  std::vector<std::string> beyond_steps(const Bookmark& first, const Bookmark& last, double share, size_t count) const;
  bool has_cell(size_t cell) const;
  // `row` has every sent column.
  void move_to(mysql::RowCells row, Bookmark& bookmark) const;

 private:
  struct Part {
    mysql::NativeColumn column;
    size_t cell = 0;
  };

  std::string index_;
  std::vector<Part> parts_;
};

}  // namespace fanlog::mysql_source
