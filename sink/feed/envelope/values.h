#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/change.h"
#include "scheme/definition.h"
#include "scheme/value.h"

// Converts the text of cells to the values that messages hold. docs/feeds.md has the table.
namespace fanlog::envelope {

// This stands for a large value that an update left alone. Debezium's consumers know it.
constexpr std::string_view kUnchanged = "__debezium_unavailable_value";

// The numbers are stored, so they must not change.
// A Duration is MySQL's TIME, which may be negative or longer than a day.
enum class Form : uint8_t {
  Text,
  Boolean,
  Int32,
  Int64,
  Float32,
  Float64,
  Bytes,
  Date,
  Time,
  Timestamp,
  Instant,
  Duration
};

struct ValueType {
  Form form = Form::Text;
  // The digits in a second's fraction.
  uint8_t digits = 6;
  bool is_array = false;

  bool counts_milliseconds() const { return digits <= 3; }
  bool operator==(const ValueType&) const = default;
};

ValueType type_of(const Column& column, SourceKind source = SourceKind::Postgres);

// Counts a Date in days since 1970, and a Time since midnight or a Timestamp since 1970 in the type's unit, and a
// Duration in microseconds. It gives nothing if no number holds the value exactly.
std::optional<int64_t> count_time(ValueType type, std::string_view text);

// Appends an Instant in ISO 8601. It appends nothing and returns false if the text is no finite instant.
bool put_instant(std::string& out, ValueType type, std::string_view text);

}  // namespace fanlog::envelope
