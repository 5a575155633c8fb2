#pragma once

#include <vector>

#include "scheme/change.h"

namespace fanlog::sql {

inline Cell cell_at(Row row, size_t index) {
  ByteReader reader(row);
  for (; index > 0; --index) take_cell(reader);
  return take_cell(reader);
}

// Sorts rows roughly as an index whose first column is `cell` would, so that rows on one page are written together.
// Only speed depends on it, so it looks at no more than an integer or the first bytes of a text. Ties keep their order.
std::vector<Row> in_key_order(const std::vector<Row>& rows, size_t cell, bool is_integer);

}  // namespace fanlog::sql
