#include "scheme/writes/counter.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "scheme/value.h"
#include "support/text/ascii.h"

namespace fanlog {
namespace {

struct DecimalParts {
  bool is_negative = false;
  std::string_view whole;
  std::string_view fraction;
};

std::optional<DecimalParts> decimal_parts(std::string_view text) {
  DecimalParts parts;
  parts.is_negative = ascii::skip(text, "-");
  parts.whole = ascii::take_digits(text);
  if (ascii::skip(text, ".")) parts.fraction = ascii::take_digits(text);
  if (!text.empty() || (parts.whole.empty() && parts.fraction.empty())) return std::nullopt;
  return parts;
}

// Sums decimals digit by digit. The least significant place comes first, and carries are left for the end.
class DecimalSum {
 public:
  DecimalSum(size_t whole_digits, size_t scale) : scale_(scale), places_(whole_digits + scale + 1) {}

  void add(const DecimalParts& number, int sign) {
    if (number.is_negative) sign = -sign;
    size_t place = scale_ + number.whole.size();
    for (const char digit : number.whole) places_[--place] += sign * (digit - '0');
    for (const char digit : number.fraction) places_[--place] += sign * (digit - '0');
  }

  std::string text() const {
    std::string digits;
    const bool is_negative = !carry(1, digits);
    if (is_negative) carry(-1, digits);
    while (digits.size() > scale_ + 1 && digits.back() == '0') digits.pop_back();
    if (scale_ > 0) digits.insert(scale_, 1, '.');
    if (is_negative) digits += '-';
    std::reverse(digits.begin(), digits.end());
    return digits;
  }

 private:
  // Writes the digits of the sum times `sign`, and returns false if that is negative.
  bool carry(int sign, std::string& digits) const {
    digits.clear();
    int carried = 0;
    for (const int place : places_) {
      const int total = sign * place + carried;
      const int digit = (total % 10 + 10) % 10;
      digits += static_cast<char>('0' + digit);
      carried = (total - digit) / 10;
    }
    return carried == 0;
  }

  size_t scale_;
  std::vector<int> places_;
};

std::optional<CounterSum> add_decimals(std::string_view present, std::string_view before, std::string_view after) {
  const std::optional<DecimalParts> base = decimal_parts(present);
  const std::optional<DecimalParts> from = decimal_parts(before);
  const std::optional<DecimalParts> to = decimal_parts(after);
  if (!base || !from || !to) return std::nullopt;
  DecimalSum sum(std::max({base->whole.size(), from->whole.size(), to->whole.size()}),
                 std::max({base->fraction.size(), from->fraction.size(), to->fraction.size()}));
  sum.add(*to, 1);
  sum.add(*from, -1);
  const bool has_risen = !sum.text().starts_with('-');
  sum.add(*base, 1);
  return CounterSum{sum.text(), has_risen};
}

std::optional<CounterSum> add_integers(std::string_view present, std::string_view before, std::string_view after) {
  const std::optional<int64_t> base = value::parse_number<int64_t>(present);
  const std::optional<int64_t> from = value::parse_number<int64_t>(before);
  const std::optional<int64_t> to = value::parse_number<int64_t>(after);
  int64_t sum = 0;
  if (!base || !from || !to || __builtin_sub_overflow(*to, *from, &sum) || __builtin_add_overflow(*base, sum, &sum)) {
    return add_decimals(present, before, after);
  }
  return CounterSum{std::to_string(sum), *to >= *from};
}

std::optional<CounterSum> add_floats(std::string_view present, std::string_view before, std::string_view after) {
  const std::optional<double> base = value::parse_number<double>(present);
  const std::optional<double> from = value::parse_number<double>(before);
  const std::optional<double> to = value::parse_number<double>(after);
  if (!base || !from || !to) return std::nullopt;
  // If nobody else has counted, the copy's own result is kept, which rounding might otherwise miss.
  const double sum = *base == *from ? *to : *base + (*to - *from);
  if (!std::isfinite(sum)) return std::nullopt;
  return CounterSum{value::float_text(sum), *to >= *from};
}

}  // namespace

std::optional<CounterSum> add_difference(ValueKind kind, std::string_view present, std::string_view before,
                                         std::string_view after) {
  switch (kind) {
    case ValueKind::Integer:
      return add_integers(present, before, after);
    case ValueKind::Decimal:
      return add_decimals(present, before, after);
    case ValueKind::Float32:
    case ValueKind::Float64:
      return add_floats(present, before, after);
    default:
      return std::nullopt;
  }
}

}  // namespace fanlog
