#include "sink/postgres/binary_values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <optional>

namespace fanlog::pg {
namespace {

constexpr int64_t kMicrosecondsInSecond = 1'000'000;
constexpr size_t kLongestNumeric = 1000;
constexpr uint16_t kNegativeNumeric = 0x4000;
constexpr uint32_t kNullLength = UINT32_MAX;

// Big-endian, with one check of the string's room.
template <typename Unsigned>
void put_word(std::string& out, Unsigned value) {
  std::array<char, sizeof value> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(value >> (8 * (bytes.size() - 1 - i)));
  out.append(bytes.data(), bytes.size());
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// `pattern` has a 9 for each digit.
bool has_form(std::string_view text, std::string_view pattern) {
  return std::equal(text.begin(), text.end(), pattern.begin(), pattern.end(),
                    [](char letter, char wanted) { return wanted == '9' ? is_digit(letter) : letter == wanted; });
}

int value_of(std::string_view digits) {
  int value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

template <typename Number, typename Bits>
bool put_number(std::string_view text, std::string& out) {
  Number value{};
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  put_word(out, std::bit_cast<Bits>(value));
  return parsed.ec == std::errc() && parsed.ptr == text.end();
}

bool put_flag(std::string_view text, std::string& out) {
  out += static_cast<char>(text == "t");
  return text == "t" || text == "f";
}

bool put_text(std::string_view text, std::string& out) {
  out.append(text);
  return true;
}

bool put_jsonb(std::string_view text, std::string& out) { return put_text(text, out += '\1'); }

bool put_hex(std::string_view digits, std::string& out) {
  if (digits.size() % 2 != 0) return false;
  for (size_t i = 0; i < digits.size(); i += 2) {
    uint8_t byte = 0;
    if (std::from_chars(&digits[i], &digits[i] + 2, byte, 16).ptr != &digits[i] + 2) return false;
    out += static_cast<char>(byte);
  }
  return true;
}

bool put_bytes(std::string_view text, std::string& out) {
  return text.starts_with("\\x") && put_hex(text.substr(2), out);
}

bool put_uuid(std::string_view text, std::string& out) {
  for (const size_t length : {8U, 4U, 4U, 4U}) {
    if (text.size() <= length || text[length] != '-' || !put_hex(text.substr(0, length), out)) return false;
    text.remove_prefix(length + 1);
  }
  return text.size() == 12 && put_hex(text, out);
}

// Digits in groups of four on both sides of the point. The server strips groups of zeros at the ends.
bool put_numeric(std::string_view text, std::string& out) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(std::min(text.size(), whole.size() + 1));
  if (whole.empty() || text.size() > kLongestNumeric || !std::all_of(whole.begin(), whole.end(), is_digit) ||
      !std::all_of(fraction.begin(), fraction.end(), is_digit)) {
    return false;
  }
  const size_t whole_groups = (whole.size() + 3) / 4;
  put_word(out, static_cast<uint16_t>(whole_groups + (fraction.size() + 3) / 4));
  put_word(out, static_cast<uint16_t>(whole_groups - 1));
  put_word(out, negative ? kNegativeNumeric : uint16_t{0});
  put_word(out, static_cast<uint16_t>(fraction.size()));
  for (size_t at = 0, length = (whole.size() - 1) % 4 + 1; at < whole.size(); at += length, length = 4) {
    put_word(out, static_cast<uint16_t>(value_of(whole.substr(at, length))));
  }
  for (size_t at = 0; at < fraction.size(); at += 4) {
    int group = value_of(fraction.substr(at, 4));
    for (size_t missing = fraction.size(); missing < at + 4; ++missing) group *= 10;
    put_word(out, static_cast<uint16_t>(group));
  }
  return true;
}

std::optional<int64_t> days_since_2000(std::string_view text) {
  using namespace std::chrono;
  if (!has_form(text, "9999-99-99") || text.starts_with("0000")) return std::nullopt;
  const year_month_day date =
      year(value_of(text.substr(0, 4))) / value_of(text.substr(5, 2)) / value_of(text.substr(8));
  if (!date.ok()) return std::nullopt;
  return (sys_days(date) - sys_days(2000y / 1 / 1)).count();
}

bool put_date(std::string_view text, std::string& out) {
  const std::optional<int64_t> days = days_since_2000(text);
  put_word(out, static_cast<uint32_t>(days.value_or(0)));
  return days.has_value();
}

bool put_timestamp(std::string_view text, std::string& out) {
  constexpr std::string_view kLongest = "9999-99-99 99:99:99.999999";
  constexpr size_t kPoint = kLongest.find('.');
  if (text.size() < kPoint || !has_form(text, kLongest.substr(0, text.size()))) return false;
  const std::optional<int64_t> days = days_since_2000(text.substr(0, 10));
  const int hour = value_of(text.substr(11, 2));
  const int minute = value_of(text.substr(14, 2));
  const int second = value_of(text.substr(17, 2));
  if (!days || hour > 23 || minute > 59 || second > 59) return false;
  int64_t fraction = text.size() > kPoint ? value_of(text.substr(kPoint + 1)) : 0;
  for (size_t length = text.size(); length < kLongest.size(); ++length) fraction *= 10;
  const int64_t seconds = ((*days * 24 + hour) * 60 + minute) * 60 + second;
  put_word(out, static_cast<uint64_t>(seconds * kMicrosecondsInSecond + fraction));
  return true;
}

bool put_instant(std::string_view text, std::string& out) {
  return text.ends_with("+00") && put_timestamp(text.substr(0, text.size() - 3), out);
}

}  // namespace

bool append_binary(std::string& out, Cell cell, ToBinary form) {
  put_word(out, kNullLength);
  if (cell.state != Cell::State::Value) return true;
  const size_t start = out.size();
  if (!form(cell.bytes, out)) return false;
  const size_t length = out.size() - start;
  for (size_t i = 0; i < sizeof kNullLength; ++i) out[start - 1 - i] = static_cast<char>(length >> (8 * i));
  return true;
}

ToBinary binary_form_of(int64_t type_oid) {
  switch (type_oid) {
    case 16:
      return put_flag;
    case 17:
      return put_bytes;
    case 20:
      return put_number<int64_t, uint64_t>;
    case 21:
      return put_number<int16_t, uint16_t>;
    case 23:
      return put_number<int32_t, uint32_t>;
    case 25:    // text
    case 114:   // json
    case 1042:  // char
    case 1043:  // varchar
      return put_text;
    case 700:
      return put_number<float, uint32_t>;
    case 701:
      return put_number<double, uint64_t>;
    case 1082:
      return put_date;
    case 1114:
      return put_timestamp;
    case 1184:
      return put_instant;
    case 1700:
      return put_numeric;
    case 2950:
      return put_uuid;
    case 3802:
      return put_jsonb;
    default:
      return nullptr;
  }
}

}  // namespace fanlog::pg
