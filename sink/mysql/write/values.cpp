#include "sink/mysql/write/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "scheme/float_text.h"
#include "scheme/value.h"
#include "sink/mysql/write/json_literal.h"
#include "support/mysql/printed.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_sink {
namespace {

bool is_numeral(std::string_view text) {
  ascii::skip(text, '-');
  if (ascii::take_digits(text).empty()) return false;
  if (ascii::skip(text, '.')) ascii::take_digits(text);
  return text.empty();
}

bool is_hexadecimal_cell(std::string_view text) {
  const auto is_digit = [](char letter) { return ascii::is_digit(letter) || (letter >= 'a' && letter <= 'f'); };
  return ascii::skip(text, "\\x") && text.size() % 2 == 0 && std::ranges::all_of(text, is_digit);
}

// The exponent makes the literal a double. A FLOAT is given as the double that equals it, so that it compares equal.
template <typename Float>
bool append_float(std::string& sql, std::string_view text) {
  const std::optional<Float> number = value::parse_number<Float>(text);
  if (!number || !std::isfinite(*number)) return false;
  std::array<char, 32> digits{};
  sql.append(
      digits.data(),
      std::to_chars(digits.begin(), digits.end(), static_cast<double>(*number), std::chars_format::scientific).ptr);
  return true;
}

// The servers compare a BIT only with a number correctly.
bool append_bits(std::string& sql, std::string_view text) {
  uint64_t bits = 0;
  if (!is_hexadecimal_cell(text) || std::from_chars(text.begin() + 2, text.end(), bits, 16).ec != std::errc())
    return false;
  sql += std::to_string(bits);
  return true;
}

// Returns false if the value is to be given as a string, which the server refuses if it is none of the column's.
bool append_unquoted(std::string& sql, const ColumnSpec& column, std::string_view text) {
  switch (column.storage) {
    case Storage::Number:
      if (!is_numeral(text)) return false;
      sql += text;
      return true;
    case Storage::Boolean:
      if (text != "t" && text != "f") return false;
      sql += text == "t" ? '1' : '0';
      return true;
    case Storage::Float:
      return append_float<float>(sql, text);
    case Storage::Double:
      return append_float<double>(sql, text);
    case Storage::Bit:
      return append_bits(sql, text);
    case Storage::Bytes:
      if (!is_hexadecimal_cell(text)) return false;
      sql.append("x'").append(text.substr(2)) += '\'';
      return true;
    case Storage::Json:
      append_json(sql, text);
      return true;
    default:
      return false;
  }
}

std::string_view without_padding(std::string_view text) { return text.substr(0, text.find_last_not_of(' ') + 1); }

bool is_too_long_for(const ColumnSpec& column, std::string_view text) {
  if (column.longest == 0 || text.size() <= column.longest) return false;
  return (column.storage == Storage::Bytes ? text.size() / 2 - 1 : count_characters(text)) > column.longest;
}

bool is_geometry(const ColumnSpec& column) {
  return column.storage == Storage::Bytes && column.is_large && !column.type.ends_with("blob");
}

void require_fit_value(const ColumnSpec& column, std::string_view text) {
  if (column.refuses_unfit && is_unfit(column.kind, text) && !(column.has_negative_zero && text == "-0")) {
    throw UnfitValue(column, text, false);
  }
  if (is_too_long_for(column, text)) throw UnfitValue(column, text, true);
}

std::string fault_of_value(const ColumnSpec& column, std::string_view text, bool is_too_long) {
  if (!is_too_long) return fmt::format("{}, which the target's {} cannot hold", abridged(text), column.type);
  return fmt::format("a value of more than the {} {} that fit into the target's key", column.longest,
                     column.storage == Storage::Bytes ? "bytes" : "characters");
}

}  // namespace

UnfitValue::UnfitValue(const ColumnSpec& unfit, std::string_view text, bool too_long)
    : Error("column {} has {}", unfit.source_name, fault_of_value(unfit, text, too_long)),
      column_(unfit.id),
      is_too_long_(too_long) {}

void UnfitValue::advise(const TableSpec& table, const std::string& sink) const {
  const ColumnSpec& column = *table.column(column_);
  const UnfitColumn unfit{table.source_name, column.source_name, column.kind,
                          std::ranges::count(table.key, column_) > 0, is_too_long_};
  throw Error(remedy_for_unfit(unfit, sink), "{}", cause());
}

size_t count_characters(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0U) != 0x80; }));
}

void require_fit_row(const TableSpec& table, Row row) {
  size_t place = 0;
  for (ByteReader reader(row); !reader.done(); ++place) {
    const Cell cell = take_cell(reader);
    if (cell.state == Cell::State::Value) require_fit_value(table.columns.at(place), cell.bytes);
  }
}

void append_value(Statement& statement, const ColumnSpec& column, Cell cell) {
  if (cell.is_null()) {
    statement.sql += "NULL";
    return;
  }
  FANLOG_ASSERT(!cell.is_unchanged());
  std::string_view text = cell.bytes;
  require_fit_value(column, text);
  if (append_unquoted(statement.sql, column, text)) return;
  if (column.storage == Storage::Char) text = without_padding(text);
  if (column.storage == Storage::Clock && text.ends_with("+00")) text.remove_suffix(3);
  if (column.lacks_blank_label && text.empty()) ++statement.blank_labels;
  mysql::append_text(statement.sql, text);
}

void append_exact_match(Statement& statement, const ColumnSpec& column, Cell cell) {
  const std::string name = quote_name(column.name);
  std::string& sql = statement.sql;
  if (cell.is_null()) {
    // IS NULL would also find a zero date.
    sql += name + " <=> NULL";
    return;
  }
  if (column.has_negative_zero && (cell.bytes == "0" || cell.bytes == "-0")) {
    // After an equality, the optimiser would put the constant in the column's place, and so hide the sign.
    sql += fmt::format("{0} >= 0 and {0} <= 0 and atan2({0}, -1) {1} 0", name, cell.bytes == "0" ? '>' : '<');
    return;
  }
  const bool is_float = column.storage == Storage::Float || column.storage == Storage::Double;
  if (column.storage != Storage::Json) {
    sql += is_geometry(column) ? fmt::format("cast({} as binary) = ", name) : name + " = ";
    append_value(statement, column, cell);
    if (column.is_bytewise || is_float) return;
    sql += " and ";
  }
  sql += fmt::format("cast(convert({} using utf8mb4) as binary) = cast({} as binary)", name, quote_text(cell.bytes));
}

std::optional<std::string> default_literal(const ColumnSpec& column, std::string_view text) try {
  Statement literal;
  append_value(literal, column, Cell::value(text));
  if (literal.blank_labels > 0 || is_geometry(column)) return std::nullopt;
  if (!column.is_large) return literal.sql;
  if (column.storage == Storage::Bytes) return '(' + literal.sql + ')';
  // The servers store an expression as text, and get its escapes wrong when they read that again.
  const auto is_escaped = [](unsigned char byte) { return byte < ' ' || byte == '\'' || byte == '\\'; };
  if (std::ranges::any_of(text, is_escaped)) return std::nullopt;
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return '(' + literal.sql + ')';
  return fmt::format("(convert({} using utf8mb4))", hex_literal(text));
} catch (const UnfitValue&) {
  return std::nullopt;
}

// A FLOAT's own text has only six digits.
std::string selected_value(const ColumnSpec& column, std::string_view qualifier) {
  const bool is_float = column.storage == Storage::Float || column.storage == Storage::Double;
  return fmt::format("{}{}{}", qualifier, quote_name(column.name), is_float ? " * 1e0" : "");
}

Cell read_cell(const ColumnSpec& column, std::optional<std::string_view> selected, std::string& buffer) {
  if (!selected) return Cell::null();
  const std::string_view text = *selected;
  switch (column.storage) {
    case Storage::Number:
      return Cell::value(mysql::without_leading_zeros(text));
    case Storage::Boolean:
      return Cell::value(text == "1" || text == "0" ? value::boolean_text(text == "1") : text);
    case Storage::Float: {
      const std::optional<double> number = value::parse_number<double>(text);
      if (!number || static_cast<double>(static_cast<float>(*number)) != *number) return Cell::value(text);
      return Cell::value(buffer = value::float32_text(static_cast<float>(*number)));
    }
    case Storage::Bytes:
    case Storage::Bit:
      return Cell::value(buffer = value::bytes_text(text));
    case Storage::Char:
      buffer = text;
      return Cell::value(
          buffer.append(column.padded_length - std::min<size_t>(column.padded_length, count_characters(text)), ' '));
    case Storage::Clock:
      buffer = mysql::without_blank_fraction(text);
      return Cell::value(column.kind == ValueKind::UtcTimestamp ? buffer.append("+00") : buffer);
    default:
      return Cell::value(text);
  }
}

}  // namespace fanlog::mysql_sink
