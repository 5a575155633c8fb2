#include "sink/sqlite/values.h"

#include <charconv>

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

std::string literal_of(ValueKind kind, std::string_view text) {
  FANLOG_ASSERT(!is_float(kind));
  if (kind == ValueKind::Integer || kind == ValueKind::Boolean) return std::to_string(parse_integer(kind, text));
  return kind == ValueKind::Bytes ? "x" + quote_text(to_hex(parse_bytes(text))) : quote_text(text);
}

}  // namespace fanlog::sqlite
