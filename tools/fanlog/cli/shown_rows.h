#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "support/text/text.h"
#include "tools/fanlog/cli/json_values.h"

// How `fanlog conflicts` spells rows for a reader.
namespace fanlog {

inline std::string shown_value(const JsonValue& value) {
  constexpr size_t kLongestShownValue = 200;
  if (value.is_null()) return "NULL";
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  size_t end = std::min(text.size(), kLongestShownValue);
  while (end < text.size() && end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80) --end;
  return quote_text(text.substr(0, end)) + (end < text.size() ? fmt::format("... ({} bytes)", text.size()) : "");
}

// `columns` is an object of values by their columns' names.
inline std::string shown_row(const JsonValue& columns) {
  std::vector<std::string> parts;
  for (const auto& column : columns.items()) parts.push_back(column.key() + '=' + shown_value(column.value()));
  return join(parts, ", ");
}

}  // namespace fanlog
