#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "tools/fanlog/status/rows.h"

namespace fanlog {

struct TableStyle {
  size_t width = 100;
  // Sinks that are alike share a row if there would be more lines than this.
  std::optional<size_t> height;
  bool colour = false;
};

// Gives the table and the notes beneath it, with a line's end after the last.
std::string to_table(const TreeStatus& status, const TableStyle& style);

}  // namespace fanlog
