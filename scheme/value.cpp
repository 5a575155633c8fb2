#include "scheme/value.h"

#include <array>
#include <cmath>

#include "support/text/calendar.h"

namespace fanlog::value {
namespace {

constexpr std::string_view kBytesPrefix = "\\x";
constexpr std::string_view kUtcSuffix = "+00";
constexpr std::string_view kEraSuffix = " BC";
// The digits in each of a Uuid's groups.
constexpr std::array<size_t, 5> kUuidGroups = {8, 4, 4, 4, 12};

// The calendar's readers also take fields that are short or left out, so these two check where the separators are.
bool take_full_date(std::string_view& text, bool before_christ, calendar::Date& date) {
  const std::string_view whole = text;
  return calendar::take_date(text, before_christ, date) && whole[whole.size() - text.size() - 6] == '-';
}

bool take_full_time(std::string_view& text, int64_t& microseconds) {
  return text.size() >= 8 && text[2] == ':' && text[5] == ':' && calendar::take_time(text, microseconds);
}

}  // namespace

std::string float_text(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

char* parse_bytes(std::string_view text, char* out) {
  return ascii::skip(text, kBytesPrefix) && ascii::decode_hex(text, out) ? out + text.size() / 2 : nullptr;
}

bool parse_bytes(std::string_view text, std::string& bytes) {
  if (!ascii::skip(text, kBytesPrefix)) return false;
  bytes.resize(text.size() / 2);
  return ascii::decode_hex(text, bytes.data());
}

std::string bytes_text(std::string_view bytes) { return std::string(kBytesPrefix) + to_hex(bytes); }

bool parse_uuid(std::string_view text, char* out) {
  for (const size_t digits : kUuidGroups) {
    if (digits != kUuidGroups.front() && !ascii::skip(text, '-')) return false;
    if (text.size() < digits || !ascii::decode_hex(text.substr(0, digits), out)) return false;
    text.remove_prefix(digits);
    out += digits / 2;
  }
  return text.empty();
}

std::string uuid_text(std::string_view bytes) {
  std::string text;
  for (const size_t digits : kUuidGroups) {
    if (!text.empty()) text += '-';
    text += to_hex(bytes.substr(0, digits / 2));
    bytes.remove_prefix(digits / 2);
  }
  return text;
}

std::optional<int64_t> parse_time(std::string_view text) {
  int64_t microseconds = 0;
  if (!take_full_time(text, microseconds) || !text.empty()) return std::nullopt;
  return microseconds;
}

std::string time_text(int64_t microseconds) {
  std::array<char, calendar::kMostPrintedBytes> text{};
  return {text.data(), calendar::put_time(text.data(), microseconds)};
}

std::optional<Moment> parse_moment(ValueKind kind, std::string_view text) {
  if (text.ends_with('y')) {
    if (text == "infinity") return Moment{Moment::kInfinity};
    if (text == "-infinity") return Moment{-Moment::kInfinity};
  }
  const bool before_christ = text.ends_with(kEraSuffix);
  if (before_christ) text.remove_suffix(kEraSuffix.size());
  calendar::Date date;
  int64_t time = 0;
  if (!take_full_date(text, before_christ, date)) return std::nullopt;
  if (kind != ValueKind::Date && !(ascii::skip(text, ' ') && take_full_time(text, time))) return std::nullopt;
  if (kind == ValueKind::UtcTimestamp && !ascii::skip(text, kUtcSuffix)) return std::nullopt;
  if (!text.empty() || time == calendar::kMicrosecondsInDay) return std::nullopt;
  return Moment{calendar::days_since_1970(date), time};
}

std::string moment_text(ValueKind kind, Moment moment) {
  if (!moment.is_finite()) return moment.days > 0 ? "infinity" : "-infinity";
  calendar::Date date = calendar::date_of(moment.days);
  const bool before_christ = date.year < 1;
  if (before_christ) date.year = 1 - date.year;
  std::array<char, calendar::kMostPrintedBytes> digits{};
  std::string text(digits.data(), calendar::put_date(digits.data(), date));
  if (kind != ValueKind::Date) text.append(1, ' ').append(time_text(moment.microseconds));
  if (kind == ValueKind::UtcTimestamp) text += kUtcSuffix;
  if (before_christ) text += kEraSuffix;
  return text;
}

bool parse_array(std::string_view text, std::vector<Cell>& elements, std::string& storage) {
  elements.clear();
  if (text == "{}") return true;
  if (!text.starts_with('{') || text.starts_with("{{") || !text.ends_with('}')) return false;
  storage.resize(text.size());
  size_t start = 0;
  size_t end = 0;
  bool in_quotes = false;
  for (size_t at = 1; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_quotes = !in_quotes;
    } else if (in_quotes || (letter != ',' && letter != '}')) {
      storage[end++] = letter == '\\' && at + 1 < text.size() ? text[++at] : letter;
    } else {
      const std::string_view element = std::string_view(storage).substr(start, end - start);
      elements.push_back(element == "NULL" && text[at - 1] != '"' ? Cell::null() : Cell::value(element));
      start = end;
    }
  }
  return !in_quotes;
}

}  // namespace fanlog::value
