#pragma once

#include <string_view>
#include <vector>

namespace fanlog::pg_source {

// Returns the row in a message of a binary COPY TO, which is empty if the message has only the header or the trailer.
// Throws an Error if the row has other than `count` values.
std::string_view binary_row_in(std::string_view message, size_t count);

// Splits such a row into its values, which point into it. A NULL is empty. Throws an Error if the row is malformed.
std::vector<std::string_view> split_binary_row(std::string_view row);

}  // namespace fanlog::pg_source
