#include "support/timestamps.h"

#include <fmt/core.h>

#include <chrono>
#include <ctime>

namespace fanlog {
namespace {

constexpr int64_t kMillion = 1'000'000;

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Takes exactly so many digits, or nothing.
bool take_number(std::string_view& text, size_t digits, int most, int& number) {
  if (text.size() < digits || text.find_first_not_of("0123456789") < digits) return false;
  number = std::stoi(std::string(text.substr(0, digits)));
  if (number > most) return false;
  text.remove_prefix(digits);
  return true;
}

// A part of a microsecond is rounded up, which leaves the same microseconds before it.
std::optional<int64_t> take_fraction(std::string_view& text) {
  if (!skip(text, ".")) return 0;
  std::string digits(text.substr(0, text.find_first_not_of("0123456789")));
  if (digits.empty()) return std::nullopt;
  text.remove_prefix(digits.size());
  const bool has_more = digits.find_first_not_of('0', 6) != std::string::npos;
  digits.resize(6, '0');
  return std::stoi(digits) + (has_more ? 1 : 0);
}

// Seconds east of Greenwich.
std::optional<int> parse_zone(std::string_view text) {
  skip(text, " ");
  if (text == "Z" || text == "UTC") return 0;
  const bool is_west = skip(text, "-");
  int hours = 0;
  int minutes = 0;
  if (!(is_west || skip(text, "+")) || !take_number(text, 2, 15, hours)) return std::nullopt;
  if (!text.empty()) {
    skip(text, ":");
    if (!take_number(text, 2, 59, minutes) || !text.empty()) return std::nullopt;
  }
  return (hours * 60 + minutes) * (is_west ? -60 : 60);
}

}  // namespace

std::optional<int64_t> parse_timestamp(std::string_view text) {
  int year = 0;
  int month = 0;
  std::tm parts{.tm_isdst = -1};
  const bool has_date = take_number(text, 4, 9999, year) && skip(text, "-") && take_number(text, 2, 12, month) &&
                        skip(text, "-") && take_number(text, 2, 31, parts.tm_mday) &&
                        (std::chrono::year(year) / month / parts.tm_mday).ok();
  const bool has_time = has_date && (skip(text, "T") || skip(text, " ")) && take_number(text, 2, 23, parts.tm_hour) &&
                        skip(text, ":") && take_number(text, 2, 59, parts.tm_min);
  if (!has_time) return std::nullopt;
  std::optional<int64_t> fraction = 0;
  if (skip(text, ":")) fraction = take_number(text, 2, 59, parts.tm_sec) ? take_fraction(text) : std::nullopt;
  const std::optional<int> zone = text.empty() ? 0 : parse_zone(text);
  if (!fraction || !zone) return std::nullopt;
  parts.tm_year = year - 1900;
  parts.tm_mon = month - 1;
  const int64_t seconds = text.empty() ? std::mktime(&parts) : timegm(&parts) - *zone;
  return seconds * kMillion + *fraction;
}

std::string format_timestamp(int64_t microseconds) {
  const int64_t fraction = (microseconds % kMillion + kMillion) % kMillion;
  const std::time_t seconds = microseconds / kMillion - (microseconds % kMillion < 0 ? 1 : 0);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, fraction);
}

}  // namespace fanlog
