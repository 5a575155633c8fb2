#include "scheme/rules/sort_key.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "scheme/rules/ascii.h"
#include "support/bytes.h"

namespace fanlog {
namespace {

using ascii::skip;

constexpr uint64_t kSignBit = uint64_t{1} << 63U;
constexpr int64_t kMicrosASecond = 1'000'000;
constexpr int64_t kMicrosADay = 86'400 * kMicrosASecond;

// The first byte of an exact number's or a moment's key.
constexpr char kMinusInfinity = 0;
constexpr char kNegative = 1;
constexpr char kZero = 2;
constexpr char kPositive = 3;
constexpr char kInfinity = 4;
constexpr char kNotANumber = 5;

void put_ordered(std::string& key, int64_t value) { put_big_endian(key, static_cast<uint64_t>(value) ^ kSignBit); }

bool take_number(std::string_view& text, size_t fewest_digits, size_t most_digits, int64_t& value) {
  std::string_view field = text.substr(0, most_digits);
  const std::string_view digits = ascii::take_digits(field);
  value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  text.remove_prefix(digits.size());
  return digits.size() >= fewest_digits;
}

bool take_minus(std::string_view& text) { return !skip(text, "+") && skip(text, "-"); }

// The rank, the power of ten and the significant digits; the last two inverted if the number is negative.
bool put_exact(std::string_view text, std::string& key) {
  if (text == "NaN" || text == "Infinity" || text == "-Infinity") {
    key += text == "NaN" ? kNotANumber : text == "Infinity" ? kInfinity : kMinusInfinity;
    return true;
  }
  const bool negative = take_minus(text);
  std::string_view whole = ascii::take_digits(text);
  std::string_view fraction = skip(text, ".") ? ascii::take_digits(text) : std::string_view();
  if (whole.empty() && fraction.empty()) return false;
  int64_t power = 0;
  if (skip(text, "e") || skip(text, "E")) {
    const bool small = take_minus(text);
    if (!take_number(text, 1, 9, power)) return false;
    if (small) power = -power;
  }
  while (skip(whole, "0")) {
  }
  power += static_cast<int64_t>(whole.size());
  while (whole.empty() && skip(fraction, "0")) --power;
  if (whole.empty() && fraction.empty()) {
    key += kZero;
    return text.empty();
  }
  key += negative ? kNegative : kPositive;
  put_ordered(key, power);
  key.append(whole).append(fraction);
  while (key.back() == '0') key.pop_back();
  if (negative) {
    key += '\0';
    for (size_t i = 1; i < key.size(); ++i) key[i] = static_cast<char>(~static_cast<unsigned char>(key[i]));
  }
  return text.empty();
}

// NaN equals itself and is above all else, and the two zeros are equal.
template <typename Float>
bool put_float(std::string_view text, std::string& key) {
  Float value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return false;
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : static_cast<double>(value));
  put_big_endian(key, std::isnan(value) ? ~uint64_t{0} : (bits & kSignBit) != 0 ? ~bits : bits | kSignBit);
  return true;
}

// HH:MM[:SS[.ffffff]], up to 24:00.
bool take_time(std::string_view& text, int64_t& micros) {
  int64_t hour = 0;
  int64_t minute = 0;
  int64_t second = 0;
  int64_t fraction = 0;
  if (!take_number(text, 1, 2, hour) || !skip(text, ":") || !take_number(text, 2, 2, minute)) return false;
  if (skip(text, ":")) {
    if (!take_number(text, 2, 2, second)) return false;
    if (skip(text, ".")) {
      const size_t left = text.size();
      if (!take_number(text, 1, 6, fraction)) return false;
      for (size_t digits = left - text.size(); digits < 6; ++digits) fraction *= 10;
    }
  }
  micros = ((hour * 60 + minute) * 60 + second) * kMicrosASecond + fraction;
  return minute < 60 && second < 60 && micros <= kMicrosADay;
}

// Z, UTC, +HH, +HHMM or +HH:MM[:SS].
bool take_offset(std::string_view& text, int64_t& micros) {
  if (skip(text, " UTC")) return true;
  skip(text, " ");
  if (skip(text, "Z")) return true;
  const bool west = skip(text, "-");
  int64_t hour = 0;
  int64_t minute = 0;
  int64_t second = 0;
  if ((!west && !skip(text, "+")) || !take_number(text, 2, 2, hour)) return false;
  if (skip(text, ":")) {
    if (!take_number(text, 2, 2, minute) || (skip(text, ":") && !take_number(text, 2, 2, second))) return false;
  } else if (!text.empty() && !take_number(text, 2, 2, minute)) {
    return false;
  }
  micros = ((hour * 60 + minute) * 60 + second) * kMicrosASecond * (west ? -1 : 1);
  return hour < 16 && minute < 60 && second < 60;
}

// YYYY-MM-DD, as days since some day long ago. The years go beyond those of <chrono>.
bool take_date(std::string_view& text, bool before_christ, int64_t& days) {
  constexpr std::array<int64_t, 13> kDaysBefore = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  // Whole cycles of the calendar that make every year positive.
  constexpr int64_t kYearShift = 10'000'000;
  int64_t year = 0;
  int64_t month = 0;
  int64_t day = 0;
  if (!take_number(text, 4, 7, year) || !skip(text, "-") || !take_number(text, 1, 2, month) || !skip(text, "-") ||
      !take_number(text, 1, 2, day) || year == 0 || month < 1 || month > 12 || day < 1) {
    return false;
  }
  year = (before_christ ? 1 - year : year) + kYearShift;
  const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  const int64_t past = year - 1;
  days = past * 365 + past / 4 - past / 100 + past / 400 + kDaysBefore[month - 1] + (leap && month > 2 ? 1 : 0) + day;
  return day <= kDaysBefore[month] - kDaysBefore[month - 1] + (leap && month == 2 ? 1 : 0);
}

bool put_moment(Reading reading, std::string_view text, std::string& key) {
  if (text == "infinity" || text == "-infinity") {
    key += text == "infinity" ? kInfinity : kMinusInfinity;
    return true;
  }
  const bool before_christ = text.ends_with(" BC");
  if (before_christ) text.remove_suffix(3);
  int64_t days = 0;
  int64_t micros = 0;
  int64_t offset = 0;
  if (!take_date(text, before_christ, days)) return false;
  const bool has_time = reading != Reading::Date && (skip(text, " ") || skip(text, "T"));
  if (has_time && !take_time(text, micros)) return false;
  if (reading == Reading::UtcTimestamp && (!has_time || !take_offset(text, offset))) return false;
  micros += kMicrosADay - offset;
  key += kPositive;
  put_ordered(key, days + micros / kMicrosADay);
  put_ordered(key, micros % kMicrosADay);
  return text.empty();
}

bool put_time(std::string_view text, std::string& key) {
  int64_t micros = 0;
  if (!take_time(text, micros)) return false;
  put_ordered(key, micros);
  return text.empty();
}

bool put_key(Reading reading, std::string_view text, std::string& key) {
  switch (reading) {
    case Reading::Exact:
      return put_exact(text, key);
    case Reading::Float32:
      return put_float<float>(text, key);
    case Reading::Float64:
      return put_float<double>(text, key);
    case Reading::Time:
      return put_time(text, key);
    default:
      return put_moment(reading, text, key);
  }
}

bool is_hex(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == std::string_view::npos; }

std::optional<std::string> normalize_boolean(const std::string& word) {
  const auto shortens = [&](std::string_view whole) { return !word.empty() && whole.starts_with(word); };
  if (shortens("true") || shortens("yes") || word == "on" || word == "1") return "t";
  if (shortens("false") || shortens("no") || word == "off" || word == "of" || word == "0") return "f";
  return std::nullopt;
}

std::optional<std::string> normalize_number(ValueKind kind, std::string_view word) {
  const bool has_sign = word.starts_with('+') || word.starts_with('-');
  const std::string sign = take_minus(word) ? "-" : "";
  if (kind != ValueKind::Integer && (word == "inf" || word == "infinity")) return sign + "Infinity";
  if (kind != ValueKind::Integer && word == "nan" && !has_sign) return "NaN";
  if (word.find_first_of(".0123456789") != 0) return std::nullopt;
  if (kind == ValueKind::Integer && !std::all_of(word.begin(), word.end(), ascii::is_digit)) return std::nullopt;
  return sign + std::string(word);
}

std::optional<std::string> normalize_bytes(std::string_view text) {
  if (text.find('\\') == std::string_view::npos) return "\\x" + to_hex(text);
  if (!skip(text, "\\x") || text.size() % 2 != 0 || !is_hex(ascii::lower(text))) return std::nullopt;
  return "\\x" + ascii::lower(text);
}

std::optional<std::string> normalize_uuid(std::string_view text) {
  if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
  std::string result;
  for (int group = 0; group < 8; ++group) {
    if (group > 0) skip(text, "-");
    if (text.size() < 4 || !is_hex(text.substr(0, 4))) return std::nullopt;
    if (group >= 2 && group <= 5) result += '-';
    result += text.substr(0, 4);
    text.remove_prefix(4);
  }
  return text.empty() ? std::optional(result) : std::nullopt;
}

std::string normalize_moment(std::string word) {
  if (word == "infinity" || word == "-infinity") return word;
  for (char& letter : word) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return word;
}

}  // namespace

std::optional<std::string_view> sort_key(Reading reading, std::string_view text, std::string& scratch) {
  if (reading == Reading::Verbatim) return text;
  if (reading == Reading::Trimmed) return text.substr(0, text.find_last_not_of(' ') + 1);
  scratch.clear();
  if (!put_key(reading, text, scratch)) return std::nullopt;
  return scratch;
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
      return normalize_uuid(ascii::lower(text));
    case ValueKind::Date:
    case ValueKind::Time:
    case ValueKind::Timestamp:
    case ValueKind::UtcTimestamp:
      return normalize_moment(word);
    default:
      return std::string(text);
  }
}

}  // namespace fanlog
