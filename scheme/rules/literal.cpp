#include "scheme/rules/literal.h"

#include <algorithm>

#include "scheme/value.h"
#include "support/text/calendar.h"

namespace fanlog {
namespace {

std::optional<std::string> normalize_boolean(const std::string& word) {
  const auto shortens = [&](std::string_view whole) { return !word.empty() && whole.starts_with(word); };
  if (shortens("true") || shortens("yes") || word == "on" || word == "1") return "t";
  if (shortens("false") || shortens("no") || word == "off" || word == "of" || word == "0") return "f";
  return std::nullopt;
}

std::optional<std::string> normalize_number(ValueKind kind, std::string_view word) {
  const bool has_sign = word.starts_with('+') || word.starts_with('-');
  const std::string sign = word.starts_with('-') ? "-" : "";
  if (has_sign) word.remove_prefix(1);
  if (kind != ValueKind::Integer && (word == "inf" || word == "infinity")) return sign + "Infinity";
  if (kind != ValueKind::Integer && word == "nan" && !has_sign) return "NaN";
  if (word.find_first_of(".0123456789") != 0) return std::nullopt;
  if (kind == ValueKind::Integer && !std::all_of(word.begin(), word.end(), ascii::is_digit)) return std::nullopt;
  return sign + std::string(word);
}

// White space may stand between the pairs of digits.
std::optional<std::string> read_hex_bytes(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; (at = text.find_first_not_of(" \t\n\r", at)) != std::string_view::npos; at += 2) {
    if (!ascii::decode_hex(text.substr(at, 2), &*bytes.insert(bytes.end(), '\0'))) return std::nullopt;
  }
  return bytes;
}

// A backslash is followed by another, or by three octal digits.
std::optional<std::string> read_escaped_bytes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    if (!ascii::skip(text, '\\') || text.starts_with('\\')) {
      bytes += text.front();
      text.remove_prefix(1);
      continue;
    }
    if (text.size() < 3 || text.find_first_not_of("01234567") < 3 || text[0] > '3') return std::nullopt;
    bytes += static_cast<char>((text[0] - '0') * 64 + (text[1] - '0') * 8 + (text[2] - '0'));
    text.remove_prefix(3);
  }
  return bytes;
}

std::optional<std::string> normalize_bytes(std::string_view text) {
  const std::optional<std::string> bytes = read_bytes_literal(text);
  if (!bytes) return std::nullopt;
  return value::bytes_text(*bytes);
}

// A hyphen may follow any group of four digits.
std::optional<std::string> normalize_uuid(std::string_view text) {
  if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
  std::string bytes(value::kUuidBytes, '\0');
  for (size_t at = 0; at < bytes.size(); at += 2) {
    if (at > 0) ascii::skip(text, '-');
    if (text.size() < 4 || !ascii::decode_hex(text.substr(0, 4), &bytes[at])) return std::nullopt;
    text.remove_prefix(4);
  }
  if (!text.empty()) return std::nullopt;
  return value::uuid_text(bytes);
}

std::optional<std::string> normalize_time(std::string_view word) {
  int64_t time = 0;
  if (!calendar::take_time(word, time) || !word.empty()) return std::nullopt;
  return value::time_text(time);
}

// A UtcTimestamp must state its offset, since the origin cannot know which time zone the rule's author meant.
std::optional<std::string> normalize_moment(ValueKind kind, std::string word) {
  using calendar::kMicrosecondsInDay;
  if (word == "infinity" || word == "-infinity") return word;
  for (char& letter : word) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  std::string_view text = word;
  const bool before_christ = text.ends_with(" BC");
  if (before_christ) text.remove_suffix(3);
  calendar::Date date;
  int64_t time = 0;
  int64_t offset = 0;
  if (!calendar::take_date(text, before_christ, date)) return std::nullopt;
  const bool has_time = kind != ValueKind::Date && (ascii::skip(text, ' ') || ascii::skip(text, 'T'));
  if (has_time && !calendar::take_time(text, time)) return std::nullopt;
  if (kind == ValueKind::UtcTimestamp && !(has_time && calendar::take_offset(text, offset))) return std::nullopt;
  if (!text.empty()) return std::nullopt;
  // Counting from the day before keeps the time positive whatever the offset is.
  time += kMicrosecondsInDay - offset;
  return value::moment_text(
      kind, {calendar::days_since_1970(date) - 1 + time / kMicrosecondsInDay, time % kMicrosecondsInDay});
}

}  // namespace

std::optional<std::string> read_bytes_literal(std::string_view text) {
  return ascii::skip(text, "\\x") ? read_hex_bytes(text) : read_escaped_bytes(text);
}

std::optional<std::string> normalize_literal(ValueKind kind, std::string_view text) {
  const std::string word = ascii::lower(ascii::trim(text));
  switch (kind) {
    case ValueKind::Boolean:
      return normalize_boolean(word);
    case ValueKind::Integer:
    case ValueKind::Decimal:
    case ValueKind::Float32:
    case ValueKind::Float64:
      return normalize_number(kind, word);
    case ValueKind::Bytes:
      return normalize_bytes(text);
    case ValueKind::Uuid:
      return normalize_uuid(text);
    case ValueKind::Time:
      return normalize_time(word);
    case ValueKind::Date:
    case ValueKind::Timestamp:
    case ValueKind::UtcTimestamp:
      return normalize_moment(kind, word);
    default:
      return std::string(text);
  }
}

}  // namespace fanlog
