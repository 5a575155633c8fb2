#include "sink/postgres/load/binary_values.h"

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cstring>
#include <optional>
#include <utility>

#include "scheme/value.h"
#include "support/text/calendar.h"

namespace fanlog::pg {
namespace {

constexpr size_t kLongestNumeric = 1000;
constexpr uint16_t kNegativeNumeric = 0x4000;
constexpr uint32_t kNullLength = UINT32_MAX;
constexpr uint8_t kJsonbVersion = 1;
// The server counts dates and times from this day.
constexpr int64_t kServerEpoch = calendar::days_since_1970({2000, 1, 1});
constexpr int64_t kFirstUsualDay = calendar::days_since_1970({1, 1, 1});
constexpr int64_t kLastUsualDay = calendar::days_since_1970({9999, 12, 31});
constexpr size_t kSpareBytes = 4096;

template <typename Unsigned>
char* put_word(char* out, Unsigned value) {
  const Unsigned big = boost::endian::native_to_big(value);
  std::memcpy(out, &big, sizeof big);
  return out + sizeof big;
}

// Returns the number that up to nine digits spell, or -1 if any is no digit.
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
  const std::optional<Number> number = value::parse_number<Number>(text);
  return number ? put_word(out, std::bit_cast<Bits>(*number)) : nullptr;
}

char* put_flag(std::string_view text, char* out) {
  const std::optional<bool> truth = value::parse_boolean(text);
  return truth ? put_word(out, static_cast<uint8_t>(*truth)) : nullptr;
}

char* put_text(std::string_view text, char* out) { return std::copy(text.begin(), text.end(), out); }

char* put_jsonb(std::string_view text, char* out) { return put_text(text, put_word(out, kJsonbVersion)); }

char* put_bytes(std::string_view text, char* out) { return value::parse_bytes(text, out); }

char* put_uuid(std::string_view text, char* out) {
  return value::parse_uuid(text, out) ? out + value::kUuidBytes : nullptr;
}

// The digits go in groups of four on both sides of the point. The server strips groups of zeros at the ends.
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

// Years outside 1 to 9999 are left to the server, which knows each type's range.
template <ValueKind Kind>
char* put_moment(std::string_view text, char* out) {
  const std::optional<value::Moment> moment = value::parse_moment(Kind, text);
  if (!moment || moment->days < kFirstUsualDay || moment->days > kLastUsualDay) return nullptr;
  const int64_t days = moment->days - kServerEpoch;
  if (Kind == ValueKind::Date) return put_word(out, static_cast<uint32_t>(days));
  return put_word(out, static_cast<uint64_t>(days * calendar::kMicrosecondsInDay + moment->microseconds));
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
      return put_moment<ValueKind::Date>;
    case 1114:
      return put_moment<ValueKind::Timestamp>;
    case 1184:
      return put_moment<ValueKind::UtcTimestamp>;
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
