#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "scheme/definition.h"

// A sort key is bytes that compare, and so hash, as PostgreSQL compares the value that they stand for.
namespace fanlog {

// How a value's text becomes its sort key. Keys of Float32 and Float64 compare with each other, and so do those of
// Verbatim and Trimmed, and of Date and Timestamp.
enum class Reading : uint8_t { Verbatim, Trimmed, Exact, Float32, Float64, Date, Time, Timestamp, UtcTimestamp };

// Points into `text` or `scratch`. Nothing if `text` is not such a value.
std::optional<std::string_view> sort_key(Reading reading, std::string_view text, std::string& scratch);

// Spells a quoted literal of `kind` so that `sort_key` reads it like a cell. Nothing if it is not such a value.
std::optional<std::string> normalize_literal(ValueKind kind, std::string_view text);

}  // namespace fanlog
