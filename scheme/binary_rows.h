#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "scheme/ids.h"

namespace fanlog {

struct BinaryColumn {
  ColumnId id = 0;
  // Tells how the column's values are written. Only the connectors for the source's kind of database know its meaning.
  uint64_t form = 0;

  bool operator==(const BinaryColumn&) const = default;
};

// Rows of a load in the source's own binary format, which the engines pass on without looking inside. It points into
// bytes that someone else keeps.
struct BinaryRows {
  std::vector<BinaryColumn> columns;
  uint64_t count = 0;
  std::string_view bytes;
};

}  // namespace fanlog
