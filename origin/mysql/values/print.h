#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "origin/mysql/values/format.h"

// Each function appends the stream's text for one value.
namespace fanlog::mysql_source {

// For integers, and for floats, which get the shortest text that reads as the same number.
template <typename Number>
void append_number(std::string& out, Number number) {
  std::array<char, 32> text;
  out.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
}

// Zero bytes are added if `bytes` is shorter than `width`.
void append_bytes(std::string& out, std::string_view bytes, size_t width = 0);

// The size of a DECIMAL as it is stored. Throws an Error if there is no such type.
size_t decimal_size(unsigned precision, unsigned scale);
// `stored` has that size.
void append_decimal(std::string& out, std::string_view stored, unsigned precision, unsigned scale);

// The fields of a date or a time, which need not be in any calendar.
struct Civil {
  bool is_negative = false;
  uint32_t year = 0;
  uint32_t month = 0;
  uint32_t day = 0;
  uint32_t hour = 0;
  uint32_t minute = 0;
  uint32_t second = 0;
  uint32_t microsecond = 0;
};

// These unpack the bit fields in which the servers keep the whole seconds of a TIME and of a DATETIME.
Civil unpack_time(uint64_t fields, uint32_t microsecond);
Civil unpack_date_time(uint64_t fields, uint32_t microsecond);
// The moment 0 stands for the zero date.
Civil unpack_timestamp(uint32_t seconds, uint32_t microsecond);

enum class Fraction : uint8_t { Shortest, SixDigits };

// `form` is Date, Time, DateTime or Timestamp.
void append_civil(std::string& out, Form form, const Civil& civil, Fraction fraction = Fraction::Shortest);

// `form` is Uuid, Inet4 or Inet6. Zero bytes are added if `bytes` is too short.
void append_address(std::string& out, Form form, std::string_view bytes);

}  // namespace fanlog::mysql_source
