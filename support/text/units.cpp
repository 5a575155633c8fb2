#include "support/text/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <span>

namespace fanlog {
namespace {

struct Unit {
  std::array<std::string_view, 5> spellings;
  double factor;
};

constexpr std::array<Unit, 9> kSizeUnits{{
    {{"b", "byte", "bytes"}, 1},
    {{"kb"}, 1e3},
    {{"mb"}, 1e6},
    {{"gb"}, 1e9},
    {{"tb"}, 1e12},
    {{"k", "ki", "kib"}, 0x1p10},
    {{"m", "mi", "mib"}, 0x1p20},
    {{"g", "gi", "gib"}, 0x1p30},
    {{"t", "ti", "tib"}, 0x1p40},
}};

constexpr std::array<Unit, 6> kDurationUnits{{
    {{"ms", "msec", "millisecond", "milliseconds"}, 1},
    {{"s", "sec", "secs", "second", "seconds"}, 1e3},
    {{"m", "min", "mins", "minute", "minutes"}, 60e3},
    {{"h", "hr", "hrs", "hour", "hours"}, 3600e3},
    {{"d", "day", "days"}, 86400e3},
    {{"w", "week", "weeks"}, 7 * 86400e3},
}};

constexpr double kMaxBytes = 0x1p62;
constexpr double kMaxMilliseconds = 100 * 365 * 86400e3;

std::string_view take_run(std::string_view& text, std::string_view letters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(letters));
  text.remove_prefix(run.size());
  return run;
}

// Takes a number and its unit off the front of `text`. `bare` is the factor of a number with no unit.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units, std::optional<double> bare) {
  take_run(text, " ");
  const std::string_view digits = take_run(text, "0123456789.");
  take_run(text, " ");
  const std::string_view word = take_run(text, "abcdefghijklmnopqrstuvwxyz");
  take_run(text, " ");

  double number = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (parsed.ec != std::errc() || parsed.ptr != digits.data() + digits.size()) return std::nullopt;
  if (word.empty()) return bare ? std::optional(number * *bare) : std::nullopt;
  for (const Unit& unit : units) {
    if (std::count(unit.spellings.begin(), unit.spellings.end(), word) > 0) return number * unit.factor;
  }
  return std::nullopt;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::string scaled(double value, double step, std::span<const std::string_view> suffixes) {
  size_t index = 0;
  for (; std::round(value) >= step && index + 1 < suffixes.size(); ++index) value /= step;
  return fmt::format("{:.{}f}{}", value, index > 0 && value < 99.95 ? 1 : 0, suffixes[index]);
}

std::string two_units(int64_t large, char large_unit, int64_t small, char small_unit) {
  if (small == 0) return fmt::format("{}{}", large, large_unit);
  return fmt::format("{}{}{:02}{}", large, large_unit, small, small_unit);
}

}  // namespace

std::optional<uint64_t> parse_size(std::string_view text) {
  const std::string lowered = lower_case(text);
  std::string_view rest = lowered;
  const auto bytes = take_quantity(rest, kSizeUnits, 1);
  if (!bytes || !rest.empty() || *bytes > kMaxBytes) return std::nullopt;
  return std::llround(*bytes);
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  if (text == "0") return std::chrono::milliseconds(0);
  const std::string lowered = lower_case(text);
  std::string_view rest = lowered;
  double total = 0;
  do {
    const auto part = take_quantity(rest, kDurationUnits, std::nullopt);
    if (!part) return std::nullopt;
    total += *part;
  } while (!rest.empty());
  if (total > kMaxMilliseconds) return std::nullopt;
  return std::chrono::milliseconds(std::llround(total));
}

std::string format_size(uint64_t bytes) {
  constexpr std::array<std::string_view, 6> kSuffixes{" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
  return scaled(static_cast<double>(bytes), 1024, kSuffixes);
}

std::string format_duration(std::chrono::duration<double> duration) {
  const double seconds = std::clamp(duration.count(), 0.0, kMaxMilliseconds / 1e3);
  if (seconds < 0.9995) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (seconds < 59.95) return fmt::format("{:.1f} s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return two_units(whole / 60, 'm', whole % 60, 's');
  if (whole < 86400) return two_units(whole / 3600, 'h', whole % 3600 / 60, 'm');
  return two_units(whole / 86400, 'd', whole % 86400 / 3600, 'h');
}

std::string format_count(double count) {
  constexpr std::array<std::string_view, 4> kSuffixes{"", "k", "M", "G"};
  return scaled(count, 1000, kSuffixes);
}

}  // namespace fanlog
