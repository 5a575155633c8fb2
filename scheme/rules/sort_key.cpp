#include "scheme/rules/sort_key.h"

#include <bit>
#include <cmath>

#include "scheme/value.h"
#include "support/bytes.h"
#include "support/text/ascii.h"

namespace fanlog {
namespace {

using ascii::skip;

constexpr uint64_t kSignBit = uint64_t{1} << 63U;
// A moment's key counts its days from a day this long before 1970.
constexpr int64_t kKeyDaysBefore1970 = 3'653'144'164;

// The first byte of an exact number's or a moment's key.
constexpr char kMinusInfinity = 0;
constexpr char kNegative = 1;
constexpr char kZero = 2;
constexpr char kPositive = 3;
constexpr char kInfinity = 4;
constexpr char kNotANumber = 5;

void put_ordered(std::string& key, int64_t value) { put_big_endian(key, static_cast<uint64_t>(value) ^ kSignBit); }

bool take_minus(std::string_view& text) { return !skip(text, "+") && skip(text, "-"); }

// The key is the rank, the power of ten and the significant digits. The last two are inverted if the number is
// negative.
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
    int32_t exponent = 0;
    if (!ascii::take_number(text, 1, 9, exponent)) return false;
    power = small ? -exponent : exponent;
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
  const std::optional<Float> number = value::parse_number<Float>(text);
  if (!number) return false;
  const auto bits = std::bit_cast<uint64_t>(*number == 0 ? 0.0 : static_cast<double>(*number));
  put_big_endian(key, std::isnan(*number) ? ~uint64_t{0} : (bits & kSignBit) != 0 ? ~bits : bits | kSignBit);
  return true;
}

bool put_moment(ValueKind kind, std::string_view text, std::string& key) {
  const std::optional<value::Moment> moment = value::parse_moment(kind, text);
  if (!moment) return false;
  if (!moment->is_finite()) {
    key += moment->days > 0 ? kInfinity : kMinusInfinity;
    return true;
  }
  key += kPositive;
  put_ordered(key, moment->days + kKeyDaysBefore1970);
  put_ordered(key, moment->microseconds);
  return true;
}

bool put_time(std::string_view text, std::string& key) {
  const std::optional<int64_t> time = value::parse_time(text);
  if (time) put_ordered(key, *time);
  return time.has_value();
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
    case Reading::Date:
      return put_moment(ValueKind::Date, text, key);
    case Reading::Timestamp:
      return put_moment(ValueKind::Timestamp, text, key);
    default:
      return put_moment(ValueKind::UtcTimestamp, text, key);
  }
}

}  // namespace

std::optional<std::string_view> sort_key(Reading reading, std::string_view text, std::string& scratch) {
  if (reading == Reading::Verbatim) return text;
  if (reading == Reading::Trimmed) return text.substr(0, text.find_last_not_of(' ') + 1);
  scratch.clear();
  if (!put_key(reading, text, scratch)) return std::nullopt;
  return scratch;
}

}  // namespace fanlog
