#include "sink/postgres/write/row_encoding.h"

#include <algorithm>
#include <array>

#include "sink/postgres/load/binary_copy.h"
#include "sink/postgres/load/binary_values.h"
#include "sink/sql/write/key_order.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

// For this many rows or more, the binary format is worth a look at the columns' types.
constexpr size_t kRowsForBinary = 200;

// For each byte, the letter that stands for it after the escape character, or 0 if it stands for itself.
using Escapes = std::array<char, 256>;

constexpr Escapes escapes(std::string_view bytes, std::string_view letters) {
  Escapes table{};
  for (size_t i = 0; i < bytes.size(); ++i) table[static_cast<uint8_t>(bytes[i])] = letters[i];
  return table;
}

constexpr Escapes kInLiteral = escapes("'", "'");
constexpr Escapes kInArray = escapes("\\\"", "\\\"");
constexpr Escapes kInCopy = escapes("\\\t\n\r", "\\tnr");

void append_escaped(std::string& out, std::string_view value, char escape, const Escapes& table) {
  size_t plain_from = 0;
  for (size_t i = 0; i < value.size(); ++i) {
    const char letter = table[static_cast<uint8_t>(value[i])];
    if (letter == 0) continue;
    out.append(value.data() + plain_from, i - plain_from);
    out += escape;
    out += letter;
    plain_from = i + 1;
  }
  out.append(value.data() + plain_from, value.size() - plain_from);
}

// One column's array, in binary if its type and all of its values allow that. The server checks the element type.
class ArrayWriter {
 public:
  ArrayWriter(const Layout::Field& field, size_t count)
      : form_(binary_form_of(field.type_oid)), delimiter_(field.array_delimiter) {
    if (form_ == nullptr) return;
    // One dimension, which may hold NULLs and counts from 1.
    for (const size_t word : {size_t{1}, size_t{1}, static_cast<size_t>(field.type_oid), count, size_t{1}})
      binary_.add_long(static_cast<uint32_t>(word));
  }

  void add(Cell cell) {
    if (form_ != nullptr) {
      failed_ |= !binary_.add(cell, form_);
      return;
    }
    text_ += text_.empty() ? '{' : delimiter_;
    if (cell.state != Cell::State::Value) {
      text_ += "NULL";
      return;
    }
    text_ += '"';
    append_escaped(text_, cell.bytes, '\\', kInArray);
    text_ += '"';
  }

  bool has_failed() const { return failed_; }

  void write_as_text(std::span<const Row> rows, size_t cell) {
    form_ = nullptr;
    for (const Row row : rows) add(sql::cell_at(row, cell));
  }

  Parameter finish() {
    if (form_ != nullptr) return Parameter::binary(binary_.take());
    return {std::move(text_ += text_.empty() ? "{}" : "}")};
  }

 private:
  ToBinary form_;
  char delimiter_;
  BinaryWriter binary_;
  std::string text_;
  bool failed_ = false;
};

// Sends `chunk` whenever it is full, also in the middle of a value.
void append_line(std::string& chunk, Row row, Connection& connection) {
  const auto send_if_full = [&] {
    if (chunk.size() < kCopyChunkBytes) return;
    connection.put_copy(chunk);
    chunk.clear();
  };
  for (ByteReader reader(row); !reader.done();) {
    const Cell cell = take_cell(reader);
    FANLOG_ASSERT(!cell.is_unchanged());
    if (cell.is_null()) chunk += "\\N";
    for (size_t at = 0; at < cell.bytes.size(); at += kCopyChunkBytes) {
      send_if_full();
      append_escaped(chunk, cell.bytes.substr(at, kCopyChunkBytes), '\\', kInCopy);
    }
    chunk += reader.done() ? '\n' : '\t';
  }
  send_if_full();
}

}  // namespace

void append_mask(std::string& out, std::span<const Cell> cells) {
  for (const Cell& cell : cells) out += cell.is_unchanged() ? kUnchangedMark : '-';
}

void append_literal(std::string& sql, Cell cell) {
  if (cell.state != Cell::State::Value) {
    sql += "null";
    return;
  }
  sql += '\'';
  append_escaped(sql, cell.bytes, '\'', kInLiteral);
  sql += '\'';
}

std::string large_placeholder(const Layout::Field& field, size_t number) {
  return fmt::format("${}{}::{}", number, field.has_cast_function ? "" : "::varchar", field.type);
}

Parameter large_parameter(const Layout::Field& field, Cell cell) {
  if (cell.state != Cell::State::Value) return {};
  return field.has_cast_function ? Parameter(std::string(cell.bytes)) : Parameter::borrowed(cell.bytes);
}

Parameters to_arrays(const Layout& layout, const std::vector<size_t>& cells, std::span<const Row> rows, bool masked) {
  std::vector<ArrayWriter> arrays;
  arrays.reserve(cells.size());
  for (const size_t cell : cells) arrays.emplace_back(layout.cells[cell], rows.size());
  std::string masks = "{";
  std::vector<Cell> unpacked;
  for (const Row row : rows) {
    unpack(row, unpacked);
    FANLOG_ASSERT(unpacked.size() == layout.cells.size());
    for (size_t i = 0; i < cells.size(); ++i) arrays[i].add(unpacked[cells[i]]);
    if (!masked) continue;
    if (masks.size() > 1) masks += ',';
    append_mask(masks, unpacked);
  }
  Parameters parameters;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (arrays[i].has_failed()) arrays[i].write_as_text(rows, cells[i]);
    parameters.push_back(arrays[i].finish());
  }
  if (masked) parameters.emplace_back(std::move(masks += '}'));
  return parameters;
}

void copy_rows(Session& session, const std::string& table, const std::vector<std::string>& columns,
               std::span<const Row> rows) {
  if (rows.size() >= kRowsForBinary && !columns.empty()) rows = copy_in_binary(session, table, columns, rows);
  if (rows.empty()) return;
  if (columns.empty()) {
    session.execute(fmt::format("insert into {} select from generate_series(1, {})", table, rows.size()));
    return;
  }
  Connection& connection = session.connection();
  connection.begin_copy(fmt::format("copy {} ({}) from stdin", table, join(columns, ", ")));
  std::string chunk;
  for (const Row row : rows) append_line(chunk, row, connection);
  connection.put_copy(chunk);
  connection.end_copy();
}

std::span<const Row> take_slice(std::span<const Row>& rows, size_t most_bytes) {
  size_t count = 1;
  for (size_t bytes = rows.front().size(); count < rows.size(); ++count) {
    bytes += rows[count].size();
    if (bytes > most_bytes) break;
  }
  const std::span<const Row> chunk = rows.first(count);
  rows = rows.subspan(count);
  return chunk;
}

}  // namespace fanlog::pg
