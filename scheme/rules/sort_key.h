#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// A sort key is bytes that compare, and so hash, as a `where` compares the value that they stand for. A filter's
// identity is made of its keys, so a change to their bytes would have every filtered table loaded again.
namespace fanlog {

// How a value's text becomes its sort key. Keys of Float32 and Float64 compare with each other, and so do those of
// Verbatim and Trimmed, and of Date and Timestamp.
enum class Reading : uint8_t { Verbatim, Trimmed, Exact, Float32, Float64, Date, Time, Timestamp, UtcTimestamp };

// The key points into `text` or `scratch`. There is none if `text` is not such a value.
std::optional<std::string_view> sort_key(Reading reading, std::string_view text, std::string& scratch);

}  // namespace fanlog
