#include "sink/sqlite/native_forms.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "scheme/value.h"
#include "sink/sqlite/json_arrays.h"
#include "support/text/ascii.h"

namespace fanlog::sqlite {
namespace {

constexpr std::string_view kUtcOffset = "+00";
constexpr size_t kFractionDigits = 6;

std::string_view without_last_zeros(std::string_view digits) {
  return digits.substr(0, digits.find_last_not_of('0') + 1);
}

size_t significant_digits(std::string_view whole, std::string_view fraction) {
  const auto from_first_digit = [](std::string_view digits) {
    return digits.size() - std::min(digits.size(), digits.find_first_not_of('0'));
  };
  if (fraction.empty()) return from_first_digit(without_last_zeros(whole));
  return from_first_digit(whole) == 0 ? from_first_digit(fraction) : from_first_digit(whole) + fraction.size();
}

std::optional<Value> decimal_value(const StoredColumn& column, std::string_view text) {
  // As text, NaN sorts above all numbers, as it does on the source.
  if (text == "NaN") return Value::of_text(text);
  if (text == "Infinity" || text == "-Infinity") return Value::of_real(text[0] == '-' ? -INFINITY : INFINITY);
  std::string_view rest = text;
  const size_t sign = ascii::skip(rest, '-') ? 1 : 0;
  const std::string_view whole = ascii::take_digits(rest);
  const std::string_view fraction = ascii::skip(rest, '.') ? without_last_zeros(ascii::take_digits(rest)) : "";
  if (whole.empty() || !rest.empty()) return std::nullopt;
  if (column.form != ColumnForm::Real) {
    if (column.scale && std::ssize(fraction) > std::max<int>(*column.scale, 0)) return std::nullopt;
    const auto integer = value::parse_number<int64_t>(text.substr(0, sign + whole.size()));
    if (integer && fraction.empty()) return Value::of_integer(*integer);
    if (significant_digits(whole, fraction) > kMostDecimalDigits) return std::nullopt;
  }
  const std::optional<double> real = value::parse_number<double>(text);
  // The doubles next to zero have fewer digits.
  if (!real || (column.form != ColumnForm::Real && !std::isnormal(*real))) return std::nullopt;
  return Value::of_real(*real);
}

// Returns the fewest digits that read as `number`, with no exponent.
std::string plain_digits(double number) {
  if (std::isinf(number)) return value::float_text(number);
  std::array<char, 32> buffer{};
  char* end = std::to_chars(buffer.begin(), buffer.end(), std::abs(number), std::chars_format::scientific).ptr;
  char* mark = std::find(buffer.data(), end, 'e');
  int exponent = 0;
  std::from_chars(mark + (mark[1] == '+' ? 2 : 1), end, exponent);
  std::string digits(buffer.data(), std::remove(buffer.data(), mark, '.'));
  if (exponent < 0) digits.insert(0, static_cast<size_t>(-exponent), '0');
  const size_t point = static_cast<size_t>(std::max(exponent, 0)) + 1;
  if (digits.size() > point) {
    digits.insert(point, 1, '.');
  } else {
    digits.resize(point, '0');
  }
  return number < 0 ? '-' + digits : digits;
}

std::string decimal_text(const StoredColumn& column, const Value& stored) {
  if (stored.storage == Storage::Text) return std::string(stored.bytes);
  std::string text = stored.storage == Storage::Integer ? std::to_string(stored.integer) : plain_digits(stored.real);
  if (column.scale.value_or(0) <= 0 || std::isinf(stored.real)) return text;
  if (text.find('.') == std::string::npos) text += '.';
  text.resize(std::max(text.size(), text.find('.') + 1 + static_cast<size_t>(*column.scale)), '0');
  return text;
}

// Django leaves a fraction of zero out, and SQLAlchemy writes it. Both give any other fraction six digits.
Value with_whole_fraction(ColumnForm form, std::string_view text, std::string& buffer) {
  const size_t point = text.find('.');
  if (point == std::string_view::npos && form != ColumnForm::Sqlalchemy) return Value::of_text(text);
  buffer = text;
  if (point == std::string_view::npos) buffer += '.';
  buffer.resize(buffer.find('.') + 1 + kFractionDigits, '0');
  return Value::of_text(buffer);
}

std::string_view with_short_fraction(std::string_view text) {
  if (text.find('.') == std::string_view::npos) return text;
  text = without_last_zeros(text);
  return text.substr(0, text.size() - (text.ends_with('.') ? 1 : 0));
}

bool is_infinity(std::string_view text) { return text == "infinity" || text == "-infinity"; }

// As text, the infinities sort where they belong. A year before Christ or of five digits does not.
std::optional<Value> moment_value(const StoredColumn& column, std::string_view text, std::string& buffer) {
  if (is_infinity(text)) return Value::of_text(text);
  if (!value::parse_moment(column.kind, text) || text[4] != '-' || text.ends_with("BC")) return std::nullopt;
  if (column.kind == ValueKind::Date) return Value::of_text(text);
  if (column.kind == ValueKind::UtcTimestamp) text.remove_suffix(kUtcOffset.size());
  return with_whole_fraction(column.form, text, buffer);
}

// Returns the text that a stored value would stand for, if it stands for any.
std::optional<std::string> likely_text(const StoredColumn& column, const Value& stored) {
  if (stored.storage == Storage::Blob) return std::nullopt;
  if (column.kind == ValueKind::Decimal) return decimal_text(column, stored);
  if (stored.storage != Storage::Text) return std::nullopt;
  if (column.kind == ValueKind::Other) return array_of_json(stored.bytes, column.element);
  if (column.kind == ValueKind::Uuid) {
    std::array<char, value::kUuidBytes> bytes{};
    if (stored.bytes.size() != 2 * bytes.size() || !ascii::decode_hex(stored.bytes, bytes.data())) return std::nullopt;
    return value::uuid_text({bytes.data(), bytes.size()});
  }
  std::string text(with_short_fraction(stored.bytes));
  if (column.kind == ValueKind::UtcTimestamp && !is_infinity(text)) text += kUtcOffset;
  return text;
}

}  // namespace

std::optional<Value> native_value(const StoredColumn& column, std::string_view text, std::string& buffer) {
  switch (column.kind) {
    case ValueKind::Decimal:
      return decimal_value(column, text);
    case ValueKind::Time:
      if (!value::parse_time(text)) return std::nullopt;
      return with_whole_fraction(column.form, text, buffer);
    case ValueKind::Uuid:
      buffer = text;
      std::erase(buffer, '-');
      return Value::of_text(buffer);
    case ValueKind::Other:
      write_array_as_json(text, column.element, buffer);
      return Value::of_text(buffer);
    default:
      return moment_value(column, text, buffer);
  }
}

// A user may have stored another spelling of the right value, which an application's filter would miss.
std::optional<std::string> text_of_native_value(const StoredColumn& column, const Value& stored) {
  std::optional<std::string> text = likely_text(column, stored);
  std::string buffer;
  if (!text || native_value(column, *text, buffer) != stored) return std::nullopt;
  return text;
}

}  // namespace fanlog::sqlite
