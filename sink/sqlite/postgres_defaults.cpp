#include <algorithm>
#include <array>
#include <utility>

#include "sink/sqlite/postgres_expressions.h"
#include "sink/sqlite/postgres_text.h"
#include "sink/sqlite/values.h"
#include "support/error.h"
#include "support/text/ascii.h"

namespace fanlog::sqlite {
namespace {

constexpr std::array<std::string_view, 5> kClocks{"now()", "CURRENT_TIMESTAMP", "transaction_timestamp()",
                                                  "statement_timestamp()", "clock_timestamp()"};

struct Constant {
  std::string text;
  std::string type;
};

// Reads 1.5, true, 'a'::text or (0)::numeric.
std::optional<Constant> read_constant(std::string_view expression) {
  if (expression == "true" || expression == "false") return Constant{expression == "true" ? "t" : "f", "boolean"};
  if (std::optional<std::string> text = take_in_quotes(expression, '\'')) {
    if (!ascii::skip(expression, "::")) return std::nullopt;
    return Constant{std::move(*text), std::string(expression)};
  }
  const bool is_cast = ascii::skip(expression, '(');
  const std::string numeral(take_numeral(expression));
  if (numeral.empty() || (is_cast ? !ascii::skip(expression, ")::") : !expression.empty())) return std::nullopt;
  // A cast might round a fraction.
  if (is_cast && numeral.find('.') != std::string::npos) return std::nullopt;
  return Constant{numeral, is_cast ? std::string(expression) : "numeric"};
}

// Whether the source stores the constant just as it is written. A type's modifiers might round or pad it.
bool is_stored_unchanged(const Constant& constant, const Column& column, const StoredColumn& stored) {
  const std::string type = without_modifiers(column.type);
  const bool is_number = constant.type == "numeric" || is_integer_type(constant.type);
  const size_t point = constant.text.find('.');
  const size_t fraction = point == std::string::npos ? 0 : constant.text.size() - point - 1;
  switch (column.kind) {
    case ValueKind::Integer:
    case ValueKind::Float32:
    case ValueKind::Float64:
      return is_number || constant.type == type;
    case ValueKind::Decimal:
      // The native form itself refuses more digits than the scale has.
      return is_number && type == "numeric" && column.details.scale.value_or(0) >= 0 &&
             (stored.form == ColumnForm::Native || !column.details.scale ||
              std::cmp_equal(fraction, *column.details.scale));
    case ValueKind::Text:
      return is_text_type(constant.type);
    case ValueKind::PaddedText:
      return constant.type == "bpchar" && column.details.length == constant.text.size() &&
             std::ranges::all_of(constant.text, [](unsigned char byte) { return byte < 0x80; });
    case ValueKind::Other:
      return constant.type == column.type || (constant.type == type && constant.text == "{}");
    default:
      return constant.type == column.type || (constant.type == type && fraction == 0);
  }
}

std::string present_time(ColumnForm form) {
  if (form == ColumnForm::Native) return "CURRENT_TIMESTAMP";
  return fmt::format("(CURRENT_TIMESTAMP || '{}')", form == ColumnForm::Exact ? "+00" : ".000000");
}

// The UUID has the bits of version 4.
std::string random_uuid(ColumnForm form) {
  return fmt::format(
      "(lower(hex(randomblob(4)){0} || hex(randomblob(2)){0} || '4' || substr(hex(randomblob(2)), 2){0} || "
      "substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(2)), 2){0} || hex(randomblob(6))))",
      form == ColumnForm::Exact ? " || '-'" : "");
}

}  // namespace

std::optional<std::string> translate_default(std::string_view expression, const Column& column,
                                             const StoredColumn& stored) {
  if (column.kind == ValueKind::UtcTimestamp && std::ranges::count(kClocks, expression) > 0) {
    return present_time(stored.form);
  }
  if (column.kind == ValueKind::Uuid && expression == "gen_random_uuid()") return random_uuid(stored.form);
  const std::optional<Constant> constant = read_constant(expression);
  if (!constant || !is_stored_unchanged(*constant, column, stored)) return std::nullopt;
  try {
    std::string buffer;
    return literal_of(stored_value(stored, Cell::value(constant->text), buffer));
  } catch (const Error&) {
    // The source would round it, or the column's form cannot hold it.
    return std::nullopt;
  }
}

}  // namespace fanlog::sqlite
