#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

// How the commands write values as JSON. What is not known is null.
namespace fanlog {

using JsonValue = nlohmann::ordered_json;

inline JsonValue text_or_null(const std::string& text) { return text.empty() ? JsonValue() : JsonValue(text); }

template <typename Integer>
JsonValue null_if_zero(Integer number) {
  return number == 0 ? JsonValue() : JsonValue(number);
}

inline JsonValue in_thousandths(std::optional<double> value) {
  return value ? JsonValue(std::round(*value * 1e3) / 1e3) : JsonValue();
}

// Writes the value on one line, with care: an error may quote any bytes of a row, and this may be printed on a
// terminal.
inline std::string json_line(const JsonValue& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, JsonValue::error_handler_t::replace) + '\n';
}

}  // namespace fanlog
