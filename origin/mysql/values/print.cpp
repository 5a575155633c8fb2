#include "origin/mysql/values/print.h"

#include <algorithm>

#include "origin/mysql/values/packed_reader.h"
#include "support/text/calendar.h"

namespace fanlog::mysql_source {
namespace {

// A DECIMAL is stored in groups of nine digits, and a shorter group at each end takes only the bytes that it needs.
constexpr unsigned kGroupDigits = 9;
constexpr std::array<uint8_t, kGroupDigits + 1> kGroupBytes{0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
// JSON can hold longer decimals than a column.
constexpr unsigned kMostDecimalDigits = 81;

size_t size_of_digits(unsigned digits) { return digits / kGroupDigits * 4 + kGroupBytes[digits % kGroupDigits]; }

// Writes the last `count` digits of `number`, and returns the end.
char* put_digits(char* out, uint32_t number, unsigned count) {
  for (unsigned i = count; i-- > 0; number /= 10) out[i] = static_cast<char>('0' + number % 10);
  return out + count;
}

char* put_hex(char* out, std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const char byte : bytes) {
    *out++ = kDigits[static_cast<uint8_t>(byte) >> 4U];
    *out++ = kDigits[static_cast<uint8_t>(byte) & 15U];
  }
  return out;
}

void append_uuid(std::string& out, std::string_view bytes) {
  std::array<char, 36> text;
  char* end = put_hex(text.data(), bytes.substr(0, 4));
  for (size_t at = 4; at <= 10; at += 2) {
    *end++ = '-';
    end = put_hex(end, bytes.substr(at, at == 10 ? 6 : 2));
  }
  out.append(text.data(), text.size());
}

void append_inet4(std::string& out, std::string_view bytes) {
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i > 0) out += '.';
    append_number(out, static_cast<unsigned>(static_cast<uint8_t>(bytes[i])));
  }
}

// Unlike inet_ntop, MariaDB also leaves out a single group of zeros.
void append_inet6(std::string& out, std::string_view bytes) {
  constexpr size_t kGroups = 8;
  const auto group = [&](size_t index) { return big_endian(bytes.substr(2 * index, 2)); };
  size_t gap_at = kGroups;
  size_t gap_length = 0;
  for (size_t i = 0, zeros = 0; i < kGroups; ++i) {
    zeros = group(i) == 0 ? zeros + 1 : 0;
    if (zeros <= gap_length) continue;
    gap_at = i + 1 - zeros;
    gap_length = zeros;
  }
  const bool ends_in_inet4 = gap_at == 0 && (gap_length == 6 || (gap_length == 5 && group(5) == 0xffff));
  for (size_t i = 0; i < kGroups; ++i) {
    if (i == gap_at) {
      out += i == 0 ? "::" : ":";
      i += gap_length - 1;
    } else if (i == 6 && ends_in_inet4) {
      return append_inet4(out, bytes.substr(12));
    } else {
      out += fmt::format("{:x}{}", group(i), i + 1 < kGroups ? ":" : "");
    }
  }
}

}  // namespace

void append_bytes(std::string& out, std::string_view bytes, size_t width) {
  out += "\\x";
  const size_t start = out.size();
  out.resize(start + 2 * std::max(bytes.size(), width), '0');
  put_hex(out.data() + start, bytes);
}

size_t decimal_size(unsigned precision, unsigned scale) {
  if (precision == 0 || precision > kMostDecimalDigits || scale > precision) {
    throw Error("there is no DECIMAL({},{})", precision, scale);
  }
  return size_of_digits(precision - scale) + size_of_digits(scale);
}

void append_decimal(std::string& out, std::string_view stored, unsigned precision, unsigned scale) {
  // The first bit is set unless the number is negative, and a negative number has all its other bits inverted.
  const bool is_negative = (static_cast<uint8_t>(stored.front()) & 0x80U) == 0;
  const uint8_t inversion = is_negative ? 0xff : 0;
  uint8_t sign_bit = 0x80;
  ByteReader reader(stored);
  std::array<char, kMostDecimalDigits> digits;
  char* end = digits.data();
  const auto take_group = [&](unsigned count) {
    uint32_t group = 0;
    for (const char byte : reader.take(kGroupBytes[count])) {
      group = (group << 8U) | static_cast<uint8_t>(static_cast<uint8_t>(byte) ^ inversion ^ sign_bit);
      sign_bit = 0;
    }
    end = put_digits(end, group, count);
  };
  const unsigned whole_digits = precision - scale;
  take_group(whole_digits % kGroupDigits);
  for (unsigned left = whole_digits / kGroupDigits + scale / kGroupDigits; left > 0; --left) take_group(kGroupDigits);
  take_group(scale % kGroupDigits);

  std::string_view whole(digits.data(), whole_digits);
  whole.remove_prefix(std::min(whole.find_first_not_of('0'), whole.size()));
  if (is_negative) out += '-';
  out += whole.empty() ? "0" : whole;
  if (scale > 0) out.append(1, '.').append(digits.data() + whole_digits, scale);
}

Civil unpack_time(uint64_t fields, uint32_t microsecond) {
  return {.hour = static_cast<uint32_t>(fields >> 12U) & 1023U,
          .minute = static_cast<uint32_t>(fields >> 6U) & 63U,
          .second = static_cast<uint32_t>(fields) & 63U,
          .microsecond = microsecond};
}

Civil unpack_date_time(uint64_t fields, uint32_t microsecond) {
  Civil civil = unpack_time(fields & 0x1ffffU, microsecond);
  const auto months = static_cast<uint32_t>(fields >> 22U) & 0x1ffffU;
  civil.year = months / 13;
  civil.month = months % 13;
  civil.day = static_cast<uint32_t>(fields >> 17U) & 31U;
  return civil;
}

Civil unpack_timestamp(uint32_t seconds, uint32_t microsecond) {
  if (seconds == 0 && microsecond == 0) return {};
  constexpr uint32_t kSecondsInDay = 86'400;
  const calendar::Date date = calendar::date_of(seconds / kSecondsInDay);
  return {.year = static_cast<uint32_t>(date.year),
          .month = static_cast<uint32_t>(date.month),
          .day = static_cast<uint32_t>(date.day),
          .hour = seconds % kSecondsInDay / 3600,
          .minute = seconds / 60 % 60,
          .second = seconds % 60,
          .microsecond = microsecond};
}

void append_civil(std::string& out, Form form, const Civil& civil, Fraction fraction) {
  std::array<char, 40> text;
  char* end = text.data();
  const auto put = [&](char separator, uint32_t number, unsigned count) {
    *end++ = separator;
    end = put_digits(end, number, count);
  };
  if (form == Form::Time) {
    if (civil.is_negative) *end++ = '-';
    end = put_digits(end, civil.hour, civil.hour < 100 ? 2 : 3);
  } else {
    end = put_digits(end, civil.year, 4);
    put('-', civil.month, 2);
    put('-', civil.day, 2);
    if (form != Form::Date) put(' ', civil.hour, 2);
  }
  if (form != Form::Date) {
    put(':', civil.minute, 2);
    put(':', civil.second, 2);
    if (civil.microsecond != 0 || fraction == Fraction::SixDigits) {
      put('.', civil.microsecond, 6);
      while (fraction == Fraction::Shortest && end[-1] == '0') --end;
    }
  }
  if (form == Form::Timestamp) put('+', 0, 2);
  out.append(text.data(), end - text.data());
}

void append_address(std::string& out, Form form, std::string_view bytes) {
  std::array<char, 16> padded{};
  bytes.copy(padded.data(), padded.size());
  const std::string_view whole(padded.data(), padded.size());
  if (form == Form::Inet4) return append_inet4(out, whole.substr(0, 4));
  form == Form::Uuid ? append_uuid(out, whole) : append_inet6(out, whole);
}

}  // namespace fanlog::mysql_source
