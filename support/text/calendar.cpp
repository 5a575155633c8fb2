#include "support/text/calendar.h"

#include <array>
#include <cstdlib>

namespace fanlog::calendar {
namespace {

char* put_digits(char* out, uint32_t number, int count) {
  for (int place = count; place-- > 0; number /= 10) out[place] = static_cast<char>('0' + number % 10);
  return out + count;
}

char* put_field(char* out, char separator, uint32_t number) {
  *out = separator;
  return put_digits(out + 1, number, 2);
}

}  // namespace

Date date_of(int64_t days) {
  const auto count = static_cast<uint64_t>(days + kDaysBefore1970);
  const auto in_cycle = static_cast<uint32_t>(count % kDaysIn400Years);
  const uint32_t years = (in_cycle - in_cycle / 1460 + in_cycle / 36'524 - in_cycle / 146'096) / 365;
  const uint32_t in_year = in_cycle - (years * 365 + years / 4 - years / 100);
  const uint32_t months = (5 * in_year + 2) / 153;
  const bool is_before_march = months >= 10;
  const int64_t year = static_cast<int64_t>(count / kDaysIn400Years * 400 + years) - kYearsBeforeZero;
  return {.year = static_cast<int32_t>(is_before_march ? year + 1 : year),
          .month = static_cast<int32_t>(is_before_march ? months - 9 : months + 3),
          .day = static_cast<int32_t>(in_year - (153 * months + 2) / 5 + 1)};
}

bool take_offset(std::string_view& text, int64_t& microseconds) {
  using ascii::skip;
  using ascii::take_number;
  microseconds = 0;
  skip(text, ' ');
  if (skip(text, 'Z') || skip(text, "UTC")) return true;
  const bool is_west = skip(text, '-');
  int32_t hour = 0;
  int32_t minute = 0;
  int32_t second = 0;
  if ((!is_west && !skip(text, '+')) || !take_number(text, 2, 2, hour)) return false;
  if (skip(text, ':')) {
    if (!take_number(text, 2, 2, minute) || (skip(text, ':') && !take_number(text, 2, 2, second))) return false;
  } else if (!text.empty() && !take_number(text, 2, 2, minute)) {
    return false;
  }
  microseconds = ((hour * 60 + minute) * 60 + second) * kMicrosecondsInSecond * (is_west ? -1 : 1);
  return hour < 16 && minute < 60 && second < 60;
}

char* put_date(char* out, Date date) {
  int year_digits = 4;
  for (int32_t rest = date.year / 10'000; rest > 0; rest /= 10) ++year_digits;
  return put_field(put_field(put_digits(out, date.year, year_digits), '-', date.month), '-', date.day);
}

char* put_time(char* out, int64_t microseconds, int fewest_digits) {
  const auto seconds = static_cast<uint32_t>(microseconds / kMicrosecondsInSecond);
  char* const point =
      put_field(put_field(put_digits(out, seconds / 3600, 2), ':', seconds / 60 % 60), ':', seconds % 60);
  *point = '.';
  char* end = put_digits(point + 1, static_cast<uint32_t>(microseconds % kMicrosecondsInSecond), kFractionDigits);
  while (end > point + 1 + fewest_digits && end[-1] == '0') --end;
  return end == point + 1 ? point : end;
}

void append_utc(std::string& out, int64_t days, int64_t microseconds, int fewest_digits) {
  Date date = date_of(days);
  std::array<char, kMostPrintedBytes + 2> text{};
  char* end = text.data();
  if (date.year < 0 || date.year > 9999) *end++ = date.year < 0 ? '-' : '+';
  date.year = std::abs(date.year);
  end = put_date(end, date);
  *end++ = 'T';
  end = put_time(end, microseconds, fewest_digits);
  *end++ = 'Z';
  out.append(text.data(), static_cast<size_t>(end - text.data()));
}

}  // namespace fanlog::calendar
