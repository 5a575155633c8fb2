#pragma once

#include <optional>
#include <string>
#include <string_view>

// The words of an expression that PostgreSQL has printed.
namespace fanlog::sql {

// Removes a string or a name that `text` starts with, in these quotes, and returns its content.
inline std::optional<std::string> take_in_quotes(std::string_view& text, char quote) {
  if (!text.starts_with(quote)) return std::nullopt;
  std::string content;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == quote && (++at == text.size() || text[at] != quote)) {
      text.remove_prefix(at);
      return content;
    }
    content += text[at];
  }
  return std::nullopt;
}

// Removes the digits and points at the front of `text`, and returns them. A sign would be in quotes.
inline std::string_view take_numeral(std::string_view& text) {
  const std::string_view numeral = text.substr(0, text.find_first_not_of("0123456789."));
  text.remove_prefix(numeral.size());
  return numeral;
}

inline bool is_integer_type(std::string_view type) {
  return type == "integer" || type == "bigint" || type == "smallint";
}

inline bool is_text_type(std::string_view type) { return type == "text" || type == "character varying"; }

// Returns "numeric" for "numeric(10,2)".
inline std::string without_modifiers(std::string type) {
  const size_t open = type.find('(');
  return open == std::string::npos ? type : type.erase(open, type.find(')', open) - open + 1);
}

}  // namespace fanlog::sql
