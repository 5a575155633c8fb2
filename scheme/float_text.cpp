#include "scheme/float_text.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "scheme/value.h"

namespace fanlog::value {

std::string float32_text(float number) {
  std::string text = fmt::format("{}", number);
  // Below this, the numbers halfway between two floats have more digits than any shortest text.
  if (std::abs(number) < 0x1p24F) return text;
  const auto halfway_to = [&](float direction) {
    return (static_cast<double>(number) + static_cast<double>(std::nextafter(number, direction))) / 2;
  };
  const double below = halfway_to(-std::numeric_limits<float>::infinity());
  const double above = halfway_to(std::numeric_limits<float>::infinity());
  for (int digits = 0; digits < std::numeric_limits<float>::max_digits10; ++digits) {
    const double read = parse_number<double>(text).value_or(0);
    if (below < read && read < above && parse_number<float>(text) == number) break;
    text = fmt::format("{:.{}e}", number, digits);
  }
  return text;
}

}  // namespace fanlog::value
