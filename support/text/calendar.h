#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/text/ascii.h"

// The one reader and writer of the parts of ISO 8601 dates and times. The readers take the loosest form that any caller
// accepts, and callers check what more they demand. They run for each value of a load, so they are inline.
//
// Each `take_` function removes what it reads from the front of `text`. Once it has returned false, neither `text` nor
// the result means anything.
namespace fanlog::calendar {

constexpr int64_t kMicrosecondsInSecond = 1'000'000;
constexpr int64_t kMicrosecondsInDay = 86'400 * kMicrosecondsInSecond;
constexpr int kFractionDigits = 6;

// A day of the proleptic Gregorian calendar. The year 0 is 1 BC. The years go beyond those of <chrono>, to seven digits
// in either direction.
struct Date {
  int32_t year = 1970;
  int32_t month = 1;
  int32_t day = 1;

  bool operator==(const Date&) const = default;
};

// Both conversions count days from the 1st of March of a year so early that no count is negative. Starting in March
// puts the leap day at the end of a year. The calendar repeats every 400 years.
constexpr int64_t kDaysIn400Years = 146'097;
constexpr int64_t kYearsBeforeZero = 10'000'000;
constexpr int64_t kDaysBefore1970 = kYearsBeforeZero / 400 * kDaysIn400Years + 719'468;

constexpr int64_t days_since_1970(Date date) {
  const bool is_before_march = date.month < 3;
  const auto years = static_cast<uint32_t>(date.year + kYearsBeforeZero - (is_before_march ? 1 : 0));
  const auto months = static_cast<uint32_t>(date.month + (is_before_march ? 9 : -3));
  const uint32_t leap_days = years / 4 - years / 100 + years / 400;
  return int64_t{years} * 365 + leap_days + (153 * months + 2) / 5 + date.day - 1 - kDaysBefore1970;
}

// The opposite of `days_since_1970`.
Date date_of(int64_t days);

constexpr bool exists(Date date) {
  if (date.month < 1 || date.month > 12 || date.day < 1) return false;
  if (date.day <= 28) return true;
  if (date.month == 2) return date.day == 29 && date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);
  return date.day <= (date.month == 4 || date.month == 6 || date.month == 9 || date.month == 11 ? 30 : 31);
}

// Takes YYYY-MM-DD, in which the year may have up to seven digits, and the month and the day only one. The year is as
// written, so there is no year 0.
inline bool take_date(std::string_view& text, bool before_christ, Date& date) {
  using ascii::skip;
  using ascii::take_number;
  if (!take_number(text, 4, 7, date.year) || !skip(text, '-') || !take_number(text, 1, 2, date.month) ||
      !skip(text, '-') || !take_number(text, 1, 2, date.day) || date.year == 0) {
    return false;
  }
  if (before_christ) date.year = 1 - date.year;
  return exists(date);
}

// Takes H[H]:MM[:SS[.ffffff]], up to 24:00, as microseconds since midnight.
inline bool take_time(std::string_view& text, int64_t& microseconds) {
  using ascii::skip;
  using ascii::take_number;
  int32_t hour = 0;
  int32_t minute = 0;
  int32_t second = 0;
  int32_t fraction = 0;
  if (!take_number(text, 1, 2, hour) || !skip(text, ':') || !take_number(text, 2, 2, minute)) return false;
  if (skip(text, ':')) {
    if (!take_number(text, 2, 2, second)) return false;
    if (skip(text, '.')) {
      const size_t before = text.size();
      if (!take_number(text, 1, kFractionDigits, fraction)) return false;
      for (size_t digits = before - text.size(); digits < kFractionDigits; ++digits) fraction *= 10;
    }
  }
  microseconds = ((hour * 60 + minute) * 60 + second) * kMicrosecondsInSecond + fraction;
  return minute < 60 && second < 60 && microseconds <= kMicrosecondsInDay;
}

// Takes Z, UTC, +HH, +HHMM or +HH:MM[:SS], perhaps after a space, as microseconds east of Greenwich.
bool take_offset(std::string_view& text, int64_t& microseconds);

// The writers return the end of what they wrote at `out`. A date and a time together need at most this much room.
constexpr size_t kMostPrintedBytes = 32;

// Writes YYYY-MM-DD. The year is not negative.
char* put_date(char* out, Date date);

// Writes HH:MM:SS and as many digits of the fraction as it has, but no fewer than `fewest_digits`.
char* put_time(char* out, int64_t microseconds, int fewest_digits = 0);

// Appends a point in time as "2026-03-01T13:05:09.25Z". A year outside 0 to 9999 gets a sign.
void append_utc(std::string& out, int64_t days, int64_t microseconds, int fewest_digits);

}  // namespace fanlog::calendar
