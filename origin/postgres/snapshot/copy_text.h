#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "scheme/change.h"

namespace fanlog::pg_source {

// Splits a line of COPY's text format into `count` cells, which point into `line` or `unescaped`.
// Throws an Error if it has another number.
void parse_copy_line(std::string_view line, size_t count, std::string& unescaped, std::vector<Cell>& cells);

}  // namespace fanlog::pg_source
