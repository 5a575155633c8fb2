#include "sink/sqlite/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "sink/sqlite/native_forms.h"
#include "sink/sqlite/unfit_value.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

[[noreturn]] void malformed(std::string_view what) { throw Error("the source sent a malformed {}", what); }

template <typename Number>
Number require_number(std::string_view text) {
  const std::optional<Number> number = value::parse_number<Number>(text);
  if (!number) malformed("number");
  return *number;
}

int64_t require_integer(ValueKind kind, std::string_view text) {
  if (kind == ValueKind::Integer) return require_number<int64_t>(text);
  const std::optional<bool> truth = value::parse_boolean(text);
  if (!truth) malformed("boolean");
  return *truth ? 1 : 0;
}

const std::string& require_bytes(std::string_view text, std::string& buffer) {
  if (!value::parse_bytes(text, buffer)) malformed("string of bytes");
  return buffer;
}

// Whether `stored` is what the text of some Float32 is stored as. A double close by would pass for the same Float32.
bool stands_for_a_real(double stored) {
  if (std::isinf(stored)) return true;
  const std::optional<float> parsed = value::parse_number<float>(value::float_text(stored));
  if (!parsed) return false;
  const float real = *parsed;
  std::array<char, 32> shortest{};
  char* end = std::to_chars(shortest.begin(), shortest.end(), real, std::chars_format::scientific).ptr;
  const auto usual = require_number<double>({shortest.data(), end});
  // PostgreSQL writes more digits where the shortest text is halfway between two reals.
  const float neighbour = std::nextafter(real, usual < real ? -INFINITY : INFINITY);
  return stored == usual || 2 * usual == double{real} + double{neighbour};
}

// The forms of booleans and floats differ only in their declared types.
bool has_native_values(const StoredColumn& column) {
  return column.form != ColumnForm::Exact && column.kind != ValueKind::Boolean && !is_float(column.kind);
}

// Returns nothing for a foreign value.
std::optional<std::string> source_text(const StoredColumn& column, const Value& stored) {
  if (has_native_values(column)) return text_of_native_value(column, stored);
  const ValueKind kind = column.kind;
  if (kind == ValueKind::Integer || kind == ValueKind::Boolean) {
    if (stored.storage != Storage::Integer) return std::nullopt;
    if (kind == ValueKind::Integer) return std::to_string(stored.integer);
    if (stored.integer != 0 && stored.integer != 1) return std::nullopt;
    return std::string(value::boolean_text(stored.integer == 1));
  }
  if (is_float(kind) && stored.storage == Storage::Real) {
    if (kind == ValueKind::Float32 && !stands_for_a_real(stored.real)) return std::nullopt;
    return value::float_text(stored.real);
  }
  if (stored.storage != (kind == ValueKind::Bytes ? Storage::Blob : Storage::Text)) return std::nullopt;
  if (kind == ValueKind::Bytes) return value::bytes_text(stored.bytes);
  if (is_float(kind) ? stored.bytes != "NaN" : stored.bytes.starts_with(value::kForeignMark)) return std::nullopt;
  return std::string(stored.bytes);
}

std::string foreign_text(const Value& stored) {
  const std::string mark(value::kForeignMark);
  if (stored.storage == Storage::Integer) return mark + 'i' + std::to_string(stored.integer);
  if (stored.storage == Storage::Real) return mark + 'r' + value::float_text(stored.real);
  return (mark + (stored.storage == Storage::Text ? 't' : 'b')).append(stored.bytes);
}

Value foreign_value(std::string_view marked) {
  const char letter = marked[value::kForeignMark.size()];
  const std::string_view stored = marked.substr(value::kForeignMark.size() + 1);
  if (letter == 'i') return Value::of_integer(require_number<int64_t>(stored));
  if (letter == 'r') return Value::of_real(require_number<double>(stored));
  return letter == 't' ? Value::of_text(stored) : Value::of_blob(stored);
}

// ORMs that read a file's tables know these names. All but CHAR have numeric affinity, which leaves text alone unless
// it reads as a number. A JSON document may read as one, so only arrays are declared as JSON.
std::string native_type(const StoredColumn& column) {
  switch (column.kind) {
    case ValueKind::Boolean:
      return "BOOLEAN";
    case ValueKind::Decimal: {
      if (!column.scale) return "DECIMAL";
      // PostgreSQL's scale may be negative or above the precision, and an ORM's may not.
      const int scale = std::max<int>(*column.scale, 0);
      return fmt::format("DECIMAL({},{})", std::max(column.precision + scale - *column.scale, scale), scale);
    }
    case ValueKind::Date:
      return "DATE";
    case ValueKind::Time:
      return "TIME";
    case ValueKind::Uuid:
      return "CHAR(32)";
    case ValueKind::Other:
      return "JSON";
    default:
      return "DATETIME";
  }
}

}  // namespace

std::string declared_type(const StoredColumn& column) {
  if (column.form == ColumnForm::Real) return "REAL";
  if (column.form != ColumnForm::Exact) return native_type(column);
  if (column.kind == ValueKind::Integer || column.kind == ValueKind::Boolean) return "INTEGER";
  if (is_float(column.kind)) return "";
  return column.kind == ValueKind::Bytes ? "BLOB" : "TEXT";
}

Value stored_value(const StoredColumn& column, Cell cell, std::string& buffer) {
  if (cell.is_unchanged()) throw Error("a row lacks a value that it needs");
  if (cell.is_null()) return {};
  if (is_foreign_value(cell)) return foreign_value(cell.bytes);
  if (has_native_values(column)) {
    const std::optional<Value> native = native_value(column, cell.bytes, buffer);
    if (!native) throw UnfitValue(column, cell.bytes);
    return *native;
  }
  const ValueKind kind = column.kind;
  if (kind == ValueKind::Integer || kind == ValueKind::Boolean)
    return Value::of_integer(require_integer(kind, cell.bytes));
  // SQLite would store NaN as NULL.
  if (is_float(kind) && cell.bytes != "NaN") return Value::of_real(require_number<double>(cell.bytes));
  return kind == ValueKind::Bytes ? Value::of_blob(require_bytes(cell.bytes, buffer)) : Value::of_text(cell.bytes);
}

Cell read_cell(const StoredColumn& column, const Value& stored, std::string& buffer) {
  if (stored.storage == Storage::Null) return Cell::null();
  std::optional<std::string> text = source_text(column, stored);
  buffer = text ? std::move(*text) : foreign_text(stored);
  return Cell::value(buffer);
}

std::string literal_of(const Value& stored) {
  if (stored.storage == Storage::Null) return "NULL";
  if (stored.storage == Storage::Integer) return std::to_string(stored.integer);
  if (stored.storage == Storage::Blob) return "x" + quote_text(to_hex(stored.bytes));
  if (stored.storage == Storage::Real) {
    if (std::isinf(stored.real)) return stored.real < 0 ? "-9e999" : "9e999";
    const std::string text = value::float_text(stored.real);
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  }
  if (stored.bytes.find('\0') != std::string_view::npos) {
    throw Error("SQLite cannot give a new column a default with a zero byte: {}", printable(stored.bytes));
  }
  return quote_text(stored.bytes);
}

}  // namespace fanlog::sqlite
