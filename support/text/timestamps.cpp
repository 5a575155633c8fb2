#include "support/text/timestamps.h"

#include <ctime>

#include "support/text/calendar.h"

namespace fanlog {

std::optional<int64_t> parse_timestamp(std::string_view text) {
  using calendar::kMicrosecondsInDay;
  using calendar::kMicrosecondsInSecond;
  constexpr std::string_view kLongest = "YYYY-MM-DD HH:MM:SS.ffffff";
  // A typed time must have every field in full, as a missing digit is more likely a slip than a short form.
  if (text.find('-') != kLongest.find('-') || text.find(':') != kLongest.find(':')) return std::nullopt;
  const size_t length = text.size();
  calendar::Date date;
  int64_t time = 0;
  if (!calendar::take_date(text, false, date) || !(ascii::skip(text, 'T') || ascii::skip(text, ' ')) ||
      !calendar::take_time(text, time) || time == kMicrosecondsInDay) {
    return std::nullopt;
  }
  // A fraction of a microsecond is rounded up, so that exactly the same whole microseconds lie before the result as
  // before the typed time.
  const std::string_view finer = length - text.size() == kLongest.size() ? ascii::take_digits(text) : "";
  const int64_t rounding = finer.find_first_not_of('0') == std::string_view::npos ? 0 : 1;
  if (text.empty()) {
    const auto seconds = static_cast<int>(time / kMicrosecondsInSecond);
    std::tm local{.tm_sec = seconds % 60,
                  .tm_min = seconds / 60 % 60,
                  .tm_hour = seconds / 3600,
                  .tm_mday = date.day,
                  .tm_mon = date.month - 1,
                  .tm_year = date.year - 1900,
                  .tm_isdst = -1};
    return std::mktime(&local) * kMicrosecondsInSecond + time % kMicrosecondsInSecond + rounding;
  }
  int64_t offset = 0;
  if (!calendar::take_offset(text, offset) || !text.empty()) return std::nullopt;
  return calendar::days_since_1970(date) * kMicrosecondsInDay + time + rounding - offset;
}

std::string format_timestamp(int64_t microseconds) {
  using calendar::kMicrosecondsInDay;
  const int64_t rest = microseconds % kMicrosecondsInDay;
  std::string text;
  calendar::append_utc(text, microseconds / kMicrosecondsInDay - (rest < 0 ? 1 : 0),
                       rest < 0 ? rest + kMicrosecondsInDay : rest, calendar::kFractionDigits);
  return text;
}

}  // namespace fanlog
