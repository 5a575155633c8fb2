#include "sink/mysql/write/json_literal.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "scheme/value.h"
#include "support/mysql/quote.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_sink {
namespace {

// The parser is exact up to this many characters of a number without an exponent.
constexpr size_t kLongestExactNumber = 16;
constexpr size_t kLongestDecimalFraction = 30;

bool prints_as_double(std::string_view number) {
  const double value = value::parse_number<double>(number).value_or(HUGE_VAL);
  // Outside this range a double may be printed with an exponent.
  if (value != 0 && (std::abs(value) < 1e-7 || std::abs(value) >= 1e15)) return false;
  std::array<char, 48> digits{};
  const std::string_view shortest(digits.data(),
                                  std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr);
  return number.starts_with(shortest) &&
         (number.size() == shortest.size() ||
          (shortest.find('.') == std::string_view::npos && number.substr(shortest.size()) == ".0"));
}

// Returns the literal that has to take the number's place, or nothing if the parser gets it right.
std::string literal_of_number(std::string_view number) {
  if (!value::parse_number<double>(number)) return {};
  if (number.find_first_of("eE") != std::string_view::npos) return std::string(number);
  const size_t point = number.find('.');
  if (point == std::string_view::npos) {
    return value::parse_number<int64_t>(number) || value::parse_number<uint64_t>(number) ? "" : std::string(number);
  }
  if (prints_as_double(number)) return number.size() <= kLongestExactNumber ? "" : fmt::format("{}e0", number);
  return fmt::format("{}{}", number, number.size() - point - 1 > kLongestDecimalFraction ? "e0" : "");
}

// An array or object that the scan is in.
struct Level {
  bool is_array = false;
  size_t index = 0;
  // With its quotes and escapes, which a path takes as they are.
  std::string_view member;
};

std::string path_of(const std::vector<Level>& levels) {
  std::string path = "$";
  for (const Level& level : levels)
    path += level.is_array ? fmt::format("[{}]", level.index) : fmt::format(".{}", level.member);
  return path;
}

size_t length_of_string(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

// Returns the arguments of JSON_REPLACE after the document, each with its comma.
std::string replacements_in(std::string_view text) {
  std::string arguments;
  std::vector<Level> levels;
  std::string_view last_string;
  while (!text.empty()) {
    const char letter = text.front();
    size_t length = 1;
    if (letter == '"') {
      last_string = text.substr(0, length = length_of_string(text));
    } else if (letter == '-' || ascii::is_digit(letter)) {
      length = std::min(text.find_first_not_of("+-.eE0123456789"), text.size());
      const std::string literal = literal_of_number(text.substr(0, length));
      if (!literal.empty()) arguments += fmt::format(", {}, {}", mysql::quote_text(path_of(levels)), literal);
    } else if (letter == '[' || letter == '{') {
      levels.push_back({.is_array = letter == '['});
    } else if (!levels.empty()) {
      if (letter == ':') levels.back().member = last_string;
      if (letter == ',') ++levels.back().index;
      if (letter == ']' || letter == '}') levels.pop_back();
    }
    text.remove_prefix(length);
  }
  return arguments;
}

}  // namespace

void append_json(std::string& sql, std::string_view text) {
  const std::string replacements = replacements_in(text);
  sql += replacements.empty() ? "cast(" : "json_replace(cast(";
  mysql::append_text(sql, text);
  sql += " as json)";
  if (!replacements.empty()) sql.append(replacements) += ')';
}

}  // namespace fanlog::mysql_sink
