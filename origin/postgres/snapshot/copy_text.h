#pragma once

#include <span>
#include <vector>

#include "scheme/change.h"

namespace fanlog::pg_source {

// Splits a line of COPY's text format into `count` cells, which point into it. Values are unescaped in place.
// Throws an Error if it has another number.
void parse_copy_line(std::span<char> text, size_t count, std::vector<Cell>& cells);

}  // namespace fanlog::pg_source
