#include "sink/postgres/load/binary_values.h"

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <charconv>
#include <chrono>
#include <cstring>
#include <optional>
#include <utility>

namespace fanlog::pg {
namespace {

constexpr int64_t kMicrosecondsInSecond = 1'000'000;
constexpr size_t kLongestNumeric = 1000;
constexpr uint16_t kNegativeNumeric = 0x4000;
constexpr uint32_t kNullLength = UINT32_MAX;
constexpr uint8_t kJsonbVersion = 1;
constexpr size_t kDateLength = 10;
constexpr size_t kSpareBytes = 4096;

template <typename Unsigned>
char* put_word(char* out, Unsigned value) {
  const Unsigned big = boost::endian::native_to_big(value);
  std::memcpy(out, &big, sizeof big);
  return out + sizeof big;
}

// Negative unless all are digits. At most nine of them.
int value_of(std::string_view digits) {
  int value = 0;
  for (const char digit : digits) {
    if (digit < '0' || digit > '9') return -1;
    value = value * 10 + (digit - '0');
  }
  return value;
}

template <typename Number, typename Bits>
char* put_number(std::string_view text, char* out) {
  Number value{};
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  return parsed.ec == std::errc() && parsed.ptr == text.end() ? put_word(out, std::bit_cast<Bits>(value)) : nullptr;
}

char* put_flag(std::string_view text, char* out) {
  return text == "t" || text == "f" ? put_word(out, static_cast<uint8_t>(text == "t")) : nullptr;
}

char* put_text(std::string_view text, char* out) { return std::copy(text.begin(), text.end(), out); }

char* put_jsonb(std::string_view text, char* out) { return put_text(text, put_word(out, kJsonbVersion)); }

char* put_hex(std::string_view digits, char* out) {
  if (digits.size() % 2 != 0) return nullptr;
  for (size_t i = 0; i < digits.size(); i += 2) {
    uint8_t byte = 0;
    if (std::from_chars(&digits[i], &digits[i] + 2, byte, 16).ptr != &digits[i] + 2) return nullptr;
    out = put_word(out, byte);
  }
  return out;
}

char* put_bytes(std::string_view text, char* out) {
  return text.starts_with("\\x") ? put_hex(text.substr(2), out) : nullptr;
}

char* put_uuid(std::string_view text, char* out) {
  for (const size_t length : {8U, 4U, 4U, 4U}) {
    if (text.size() <= length || text[length] != '-') return nullptr;
    out = put_hex(text.substr(0, length), out);
    if (out == nullptr) return nullptr;
    text.remove_prefix(length + 1);
  }
  return text.size() == 12 ? put_hex(text, out) : nullptr;
}

// Digits in groups of four on both sides of the point. The server strips groups of zeros at the ends.
char* put_numeric(std::string_view text, char* out) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(std::min(text.size(), whole.size() + 1));
  if (whole.empty() || text.size() > kLongestNumeric) return nullptr;
  const size_t whole_groups = (whole.size() + 3) / 4;
  out = put_word(out, static_cast<uint16_t>(whole_groups + (fraction.size() + 3) / 4));
  out = put_word(out, static_cast<uint16_t>(whole_groups - 1));
  out = put_word(out, negative ? kNegativeNumeric : uint16_t{0});
  out = put_word(out, static_cast<uint16_t>(fraction.size()));
  for (size_t at = 0, length = (whole.size() - 1) % 4 + 1; at < whole.size(); at += length, length = 4) {
    const int group = value_of(whole.substr(at, length));
    if (group < 0) return nullptr;
    out = put_word(out, static_cast<uint16_t>(group));
  }
  for (size_t at = 0; at < fraction.size(); at += 4) {
    int group = value_of(fraction.substr(at, 4));
    if (group < 0) return nullptr;
    for (size_t missing = fraction.size(); missing < at + 4; ++missing) group *= 10;
    out = put_word(out, static_cast<uint16_t>(group));
  }
  return out;
}

// The two digits after `separator`, which is at `place`. Negative if they are not there.
int field_after(std::string_view text, size_t place, char separator) {
  return text[place] == separator ? value_of({&text[place + 1], 2}) : -1;
}

std::optional<int64_t> days_since_2000(std::string_view text) {
  using namespace std::chrono;
  if (text.size() != kDateLength) return std::nullopt;
  const int years = value_of({text.data(), 4});
  const int months = field_after(text, 4, '-');
  const int days = field_after(text, 7, '-');
  if (years < 1 || months < 1 || days < 1) return std::nullopt;
  const year_month_day date = year(years) / months / days;
  if (!date.ok()) return std::nullopt;
  return (sys_days(date) - sys_days(2000y / 1 / 1)).count();
}

char* put_date(std::string_view text, char* out) {
  const std::optional<int64_t> days = days_since_2000(text);
  return days ? put_word(out, static_cast<uint32_t>(*days)) : nullptr;
}

char* put_timestamp(std::string_view text, char* out) {
  constexpr std::string_view kLongest = "9999-99-99 99:99:99.999999";
  constexpr size_t kPoint = kLongest.find('.');
  if (text.size() < kPoint || text.size() > kLongest.size()) return nullptr;
  const std::optional<int64_t> days = days_since_2000(text.substr(0, kDateLength));
  const int hour = field_after(text, kDateLength, ' ');
  const int minute = field_after(text, kDateLength + 3, ':');
  const int second = field_after(text, kDateLength + 6, ':');
  int64_t fraction = 0;
  if (text.size() > kPoint) fraction = text[kPoint] == '.' ? value_of(text.substr(kPoint + 1)) : -1;
  if (!days || std::min({hour, minute, second}) < 0 || fraction < 0 || hour > 23 || minute > 59 || second > 59)
    return nullptr;
  for (size_t length = text.size(); length < kLongest.size(); ++length) fraction *= 10;
  const int64_t seconds = ((*days * 24 + hour) * 60 + minute) * 60 + second;
  return put_word(out, static_cast<uint64_t>(seconds * kMicrosecondsInSecond + fraction));
}

char* put_instant(std::string_view text, char* out) {
  return text.ends_with("+00") ? put_timestamp(text.substr(0, text.size() - 3), out) : nullptr;
}

}  // namespace

char* BinaryWriter::room_for(size_t bytes) {
  if (buffer_.size() - size_ < bytes) buffer_.resize(size_ + bytes + kSpareBytes);
  return &buffer_[size_];
}

void BinaryWriter::add_short(uint16_t word) {
  put_word(room_for(sizeof word), word);
  size_ += sizeof word;
}

void BinaryWriter::add_long(uint32_t word) {
  put_word(room_for(sizeof word), word);
  size_ += sizeof word;
}

void BinaryWriter::add_bytes(std::string_view bytes) {
  put_text(bytes, room_for(bytes.size()));
  size_ += bytes.size();
}

bool BinaryWriter::add(Cell cell, ToBinary form) {
  if (cell.state != Cell::State::Value) {
    add_long(kNullLength);
    return true;
  }
  char* const head = room_for(sizeof kNullLength + cell.bytes.size() + kMostBinaryGrowth);
  char* const value = head + sizeof kNullLength;
  const char* const end = form(cell.bytes, value);
  if (end == nullptr) return false;
  put_word(head, static_cast<uint32_t>(end - value));
  size_ += end - head;
  return true;
}

std::string BinaryWriter::take() {
  buffer_.resize(std::exchange(size_, 0));
  return std::exchange(buffer_, {});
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
