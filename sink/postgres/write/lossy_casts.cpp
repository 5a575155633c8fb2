#include "sink/postgres/write/lossy_casts.h"

#include <charconv>
#include <optional>
#include <string>

namespace fanlog::pg {
namespace {

constexpr int kSecondDigits = 6;

struct Type {
  // Without its modifier and array brackets.
  std::string base;
  // The modifier's last number: a scale, a length or the digits of a second.
  std::optional<int> digits;
};

Type parse(std::string_view spelling) {
  if (spelling.ends_with("[]")) spelling.remove_suffix(2);
  const size_t close = spelling.rfind(')');
  const size_t open = spelling.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) return {std::string(spelling), std::nullopt};
  int digits = 0;
  std::from_chars(&spelling[spelling.find_last_of("(,", close) + 1], &spelling[close], digits);
  return {std::string(spelling.substr(0, open)).append(spelling.substr(close + 1)), digits};
}

}  // namespace

bool is_lossy_cast(std::string_view source, std::string_view target) {
  if (source.empty() || source == target) return false;
  const Type from = parse(source);
  const Type to = parse(target);
  const bool is_small_integer = from.base == "smallint" || from.base == "integer";
  if (to.base == "numeric") {
    if (!to.digits) return false;
    if (is_small_integer || from.base == "bigint") return *to.digits < 0;
    return from.base != to.base || !from.digits || *to.digits < *from.digits;
  }
  if (to.base == "double precision") return !is_small_integer && from.base != "real";
  if (to.base == "real") return from.base != "smallint";
  if (to.base.starts_with("time ") || to.base.starts_with("timestamp ") || to.base == "interval") {
    return from.base != to.base || to.digits.value_or(kSecondDigits) < from.digits.value_or(kSecondDigits);
  }
  return to.base == "character" || to.base == "date" || to.base == "money" || to.base == "name" ||
         to.base.starts_with("interval ");
}

}  // namespace fanlog::pg
