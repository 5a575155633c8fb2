#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/change.h"
#include "scheme/definition.h"

// From the source's text to the values that messages hold. docs/feeds.md has the table.
namespace fanlog::envelope {

// Stands for a large value that an update left alone. Debezium's consumers know it.
constexpr std::string_view kUnchanged = "__debezium_unavailable_value";

// The numbers are stored.
enum class Form : uint8_t { Text, Boolean, Int32, Int64, Float32, Float64, Bytes, Date, Time, Timestamp, Instant };

struct ValueType {
  Form form = Form::Text;
  // Of a second's fraction.
  uint8_t digits = 6;
  bool is_array = false;

  bool counts_milliseconds() const { return digits <= 3; }
  bool operator==(const ValueType&) const = default;
};

ValueType type_of(const Column& column);

// A Date as days since 1970, a Time since midnight and a Timestamp since 1970. Nothing if no number holds it exactly.
std::optional<int64_t> count_time(ValueType type, std::string_view text);

// Appends an Instant in ISO 8601. False, with nothing appended, if the text is none.
bool put_instant(std::string& out, ValueType type, std::string_view text);

// Replaces `bytes` with those of a Bytes value. False if the text is none.
bool read_bytes(std::string_view text, std::string& bytes);

// The elements of an array that has one dimension and counts from 1; false for any other. They point into `storage`.
bool split_array(std::string_view text, std::vector<Cell>& elements, std::string& storage);

}  // namespace fanlog::envelope
