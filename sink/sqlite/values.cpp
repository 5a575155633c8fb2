#include "sink/sqlite/values.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "support/error.h"
#include "support/text.h"

namespace fanlog::sqlite {
namespace {

[[noreturn]] void malformed(std::string_view what) { throw Error("the source sent a malformed {}", what); }

template <typename Number>
Number parse_number(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) malformed("number");
  return value;
}

int64_t parse_integer(ValueKind kind, std::string_view text) {
  if (kind == ValueKind::Integer) return parse_number<int64_t>(text);
  if (text != "t" && text != "f") malformed("boolean");
  return text == "t" ? 1 : 0;
}

std::string parse_bytes(std::string_view text) {
  if (!text.starts_with("\\x")) malformed("string of bytes");
  return from_hex(text.substr(2));
}

using Storage = Statement::Storage;

template <typename Float, typename... Format>
std::string shortest_text(Float value, Format... format) {
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, format...).ptr};
}

// Whether `value` is what the text of some `real` is stored as. A double close by would pass for the same `real`.
bool stands_for_a_real(double value) {
  const std::string text = shortest_text(value);
  float real = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), real).ec != std::errc()) return false;
  const auto usual = parse_number<double>(shortest_text(real, std::chars_format::scientific));
  // PostgreSQL writes more digits where the shortest text is halfway between two reals.
  const float neighbour = std::nextafter(real, usual < real ? -INFINITY : INFINITY);
  return value == usual || 2 * usual == double{real} + double{neighbour};
}

// Nothing for an alien value.
std::optional<std::string> source_text(const Statement& statement, int column, ValueKind kind, Storage storage) {
  if (kind == ValueKind::Integer || kind == ValueKind::Boolean) {
    if (storage != Storage::Integer) return std::nullopt;
    const int64_t value = statement.integer(column);
    if (kind == ValueKind::Integer) return std::to_string(value);
    if (value != 0 && value != 1) return std::nullopt;
    return value == 1 ? "t" : "f";
  }
  if (is_float(kind) && storage == Storage::Real) {
    const double value = statement.real(column);
    if (kind == ValueKind::Float32 && !stands_for_a_real(value)) return std::nullopt;
    return shortest_text(value);
  }
  if (storage != (kind == ValueKind::Bytes ? Storage::Blob : Storage::Text)) return std::nullopt;
  if (kind == ValueKind::Bytes) return "\\x" + to_hex(statement.blob(column));
  std::string text = statement.text(column);
  if (is_float(kind) ? text != "NaN" : text.starts_with('\0')) return std::nullopt;
  return text;
}

std::string alien_text(const Statement& statement, int column, Storage storage) {
  const std::string mark(1, '\0');
  if (storage == Storage::Integer) return mark + 'i' + std::to_string(statement.integer(column));
  if (storage == Storage::Real) return mark + 'r' + shortest_text(statement.real(column));
  return storage == Storage::Text ? mark + 't' + statement.text(column) : mark + 'b' + statement.blob(column);
}

void bind_alien(Statement& statement, int parameter, char letter, std::string_view value) {
  if (letter == 'i') {
    statement.bind_integer(parameter, parse_number<int64_t>(value));
  } else if (letter == 'r') {
    statement.bind_real(parameter, parse_number<double>(value));
  } else if (letter == 't') {
    statement.bind_text(parameter, value);
  } else {
    statement.bind_blob(parameter, value);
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
    bind_alien(statement, parameter, cell.bytes[1], cell.bytes.substr(2));
  } else if (kind == ValueKind::Integer || kind == ValueKind::Boolean) {
    statement.bind_integer(parameter, parse_integer(kind, cell.bytes));
  } else if (is_float(kind) && cell.bytes != "NaN") {  // SQLite would store NaN as NULL
    statement.bind_real(parameter, parse_number<double>(cell.bytes));
  } else if (kind == ValueKind::Bytes) {
    buffer = parse_bytes(cell.bytes);
    statement.bind_blob(parameter, buffer);
  } else {
    statement.bind_text(parameter, cell.bytes);
  }
}

Cell read_cell(const Statement& statement, int column, ValueKind kind, std::string& buffer) {
  const Storage storage = statement.storage(column);
  if (storage == Storage::Null) return Cell::null();
  std::optional<std::string> text = source_text(statement, column, kind, storage);
  buffer = text ? std::move(*text) : alien_text(statement, column, storage);
  return Cell::value(buffer);
}

std::string literal_of(ValueKind kind, std::string_view text) {
  FANLOG_ASSERT(!is_float(kind));
  if (kind == ValueKind::Integer || kind == ValueKind::Boolean) return std::to_string(parse_integer(kind, text));
  return kind == ValueKind::Bytes ? "x" + quote_text(to_hex(parse_bytes(text))) : quote_text(text);
}

}  // namespace fanlog::sqlite
