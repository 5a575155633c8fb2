#include <algorithm>
#include <utility>

#include "sink/sql/ddl/postgres_text.h"
#include "sink/sql/ddl/source_defaults.h"
#include "sink/sqlite/postgres_expressions.h"
#include "sink/sqlite/values.h"
#include "support/error.h"

namespace fanlog::sqlite {
namespace {

// Whether the source stores the constant just as it is written. A type's modifiers might round or pad it.
bool is_stored_unchanged(const sql::PostgresConstant& constant, const Column& column, const StoredColumn& stored) {
  const std::string type = sql::without_modifiers(column.type);
  const bool is_number = constant.type == "numeric" || sql::is_integer_type(constant.type);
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
      return sql::is_text_type(constant.type);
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

std::optional<std::string> stored_constant(const StoredColumn& stored, const std::string& text) {
  try {
    std::string buffer;
    return literal_of(stored_value(stored, Cell::value(text), buffer));
  } catch (const Error&) {
    // The source would round it, or the column's form cannot hold it.
    return std::nullopt;
  }
}

}  // namespace

std::optional<std::string> translate_default(std::string_view expression, const Column& column,
                                             const StoredColumn& stored) {
  if (column.kind == ValueKind::UtcTimestamp && sql::is_present_time(expression)) {
    return present_time(stored.form);
  }
  if (column.kind == ValueKind::Uuid && expression == "gen_random_uuid()") return random_uuid(stored.form);
  const std::optional<sql::PostgresConstant> constant = sql::read_constant(expression);
  if (!constant || !is_stored_unchanged(*constant, column, stored)) return std::nullopt;
  return stored_constant(stored, constant->text);
}

std::optional<std::string> translate_neutral_default(const Column& column, const StoredColumn& stored) {
  if (column.default_kind == DefaultKind::Constant) return stored_constant(stored, column.default_value);
  if (column.default_kind != DefaultKind::CurrentTime) return std::nullopt;
  const bool has_no_zone = column.kind == ValueKind::Timestamp && stored.form == ColumnForm::Exact;
  return present_time(has_no_zone ? ColumnForm::Native : stored.form);
}

}  // namespace fanlog::sqlite
