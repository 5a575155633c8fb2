#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Points in time, as microseconds since 1970.
namespace fanlog {

// Reads a time that an operator typed, such as "2026-03-01 14:05", "2026-03-01T14:05:09.25Z" or
// "2026-03-01 14:05:09+01". One without a zone is local.
std::optional<int64_t> parse_timestamp(std::string_view text);

// The result is like "2026-03-01T13:05:09.250000Z"
std::string format_timestamp(int64_t microseconds);

}  // namespace fanlog
