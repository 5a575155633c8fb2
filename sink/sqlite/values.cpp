#include "sink/sqlite/values.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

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

using Storage = Statement::Storage;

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

// Returns nothing for a foreign value.
std::optional<std::string> source_text(const Statement& statement, int column, ValueKind kind, Storage storage) {
  if (kind == ValueKind::Integer || kind == ValueKind::Boolean) {
    if (storage != Storage::Integer) return std::nullopt;
    const int64_t stored = statement.integer(column);
    if (kind == ValueKind::Integer) return std::to_string(stored);
    if (stored != 0 && stored != 1) return std::nullopt;
    return std::string(value::boolean_text(stored == 1));
  }
  if (is_float(kind) && storage == Storage::Real) {
    const double stored = statement.real(column);
    if (kind == ValueKind::Float32 && !stands_for_a_real(stored)) return std::nullopt;
    return value::float_text(stored);
  }
  if (storage != (kind == ValueKind::Bytes ? Storage::Blob : Storage::Text)) return std::nullopt;
  if (kind == ValueKind::Bytes) return value::bytes_text(statement.blob(column));
  std::string text = statement.text(column);
  if (is_float(kind) ? text != "NaN" : text.starts_with(value::kForeignMark)) return std::nullopt;
  return text;
}

std::string foreign_text(const Statement& statement, int column, Storage storage) {
  const std::string mark(value::kForeignMark);
  if (storage == Storage::Integer) return mark + 'i' + std::to_string(statement.integer(column));
  if (storage == Storage::Real) return mark + 'r' + value::float_text(statement.real(column));
  return storage == Storage::Text ? mark + 't' + statement.text(column) : mark + 'b' + statement.blob(column);
}

void bind_foreign(Statement& statement, int parameter, std::string_view marked) {
  const char letter = marked[value::kForeignMark.size()];
  const std::string_view stored = marked.substr(value::kForeignMark.size() + 1);
  if (letter == 'i') {
    statement.bind_integer(parameter, require_number<int64_t>(stored));
  } else if (letter == 'r') {
    statement.bind_real(parameter, require_number<double>(stored));
  } else if (letter == 't') {
    statement.bind_text(parameter, stored);
  } else {
    statement.bind_blob(parameter, stored);
  }
}

}  // namespace

std::string_view declared_type(ValueKind kind) {
  if (kind == ValueKind::Integer || kind == ValueKind::Boolean) return "INTEGER";
  if (is_float(kind)) return "";
  return kind == ValueKind::Bytes ? "BLOB" : "TEXT";
}

void bind_cell(Statement& statement, int parameter, ValueKind kind, Cell cell, std::string& buffer) {
  if (cell.is_unchanged()) throw Error("a row lacks a value that it needs");
  if (cell.is_null()) {
    statement.bind_null(parameter);
  } else if (is_foreign_value(cell)) {
    bind_foreign(statement, parameter, cell.bytes);
  } else if (kind == ValueKind::Integer || kind == ValueKind::Boolean) {
    statement.bind_integer(parameter, require_integer(kind, cell.bytes));
  } else if (is_float(kind) && cell.bytes != "NaN") {  // SQLite would store NaN as NULL.
    statement.bind_real(parameter, require_number<double>(cell.bytes));
  } else if (kind == ValueKind::Bytes) {
    statement.bind_blob(parameter, require_bytes(cell.bytes, buffer));
  } else {
    statement.bind_text(parameter, cell.bytes);
  }
}

Cell read_cell(const Statement& statement, int column, ValueKind kind, std::string& buffer) {
  const Storage storage = statement.storage(column);
  if (storage == Storage::Null) return Cell::null();
  std::optional<std::string> text = source_text(statement, column, kind, storage);
  buffer = text ? std::move(*text) : foreign_text(statement, column, storage);
  return Cell::value(buffer);
}

std::string literal_of(ValueKind kind, std::string_view text) {
  FANLOG_ASSERT(!is_float(kind));
  if (kind == ValueKind::Integer || kind == ValueKind::Boolean) return std::to_string(require_integer(kind, text));
  std::string buffer;
  if (kind == ValueKind::Bytes) return "x" + quote_text(to_hex(require_bytes(text, buffer)));
  if (text.find('\0') != std::string_view::npos) {
    throw Error("SQLite cannot give a new column a default with a zero byte: {}", printable(text));
  }
  return quote_text(text);
}

}  // namespace fanlog::sqlite
