#pragma once

#include <string>
#include <vector>

#include "sink/postgres/write/layout.h"

// The parts of SQL that statements on rows and on arrays share. The table is always called `t`.
namespace fanlog::pg {

// An expression for each cell of a row, by the cell's index. Those that a statement lacks are empty.
using Values = std::vector<std::string>;

std::vector<std::string> column_names(const Layout& layout);

// What `to_arrays` makes, as a relation.
struct Unnested {
  // This is "(select ...) as v", in which `v.n` numbers the rows from 1.
  std::string relation;
  Values values;
  // This is empty unless the rows are masked.
  std::string mask;
};
Unnested unnest(const Layout& layout, const std::vector<size_t>& cells, bool masked = false);

// The text of `cells` as one value, equal only if all of them are: in the table's row, and in `values`.
std::string stored_image(const Layout& layout, const std::vector<size_t>& cells);
std::string image_of(const Layout& layout, const std::vector<size_t>& cells, const Values& values);

// The condition that the table's row has the key in `values`.
std::string has_key(const Layout& layout, const Values& values);
// The condition of `has_key` for a join, spelled so that an index can only be used to look each key up.
std::string joins_by_key(const Layout& layout, const Values& values);

struct Write {
  Values values;
  // If not empty, the cells that it marks stay as they are.
  std::string mask;
  // Another relation to join, if any.
  std::string from;
  std::string where;
  bool moves = false;
};

// Whether `write` would set a column that UPDATE may not, so that it must delete the row and insert it again.
bool reinserts(const Layout& layout, bool moves);

// Returns members of a WITH list. The last, `name`, has a row for each row that was written.
std::string write_step(const Layout& layout, const std::string& name, const Write& write);
// A statement that affects a row for each row that was written.
std::string write_statement(const Layout& layout, const Write& write);

// Returns "insert into ... (columns) overriding system value"
std::string insert_into(const std::string& table, const std::vector<std::string>& columns);

}  // namespace fanlog::pg
