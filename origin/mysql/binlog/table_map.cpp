#include "origin/mysql/binlog/table_map.h"

#include "origin/mysql/values/packed_reader.h"
#include "origin/mysql/values/print.h"

namespace fanlog::mysql_source {
namespace {

using LoggedColumns = std::vector<LoggedColumn*>;

uint8_t take_between(ByteReader& reader, uint8_t least, uint8_t most) {
  const uint8_t number = reader.byte();
  if (number < least || number > most) throw Error("a column's type has the impossible size {}", number);
  return number;
}

// CHAR, ENUM and SET share a type, and the first byte tells them apart. Two of its bits extend the length, inverted.
void read_char_metadata(ByteReader& reader, LoggedColumn& column) {
  const uint8_t first = reader.byte();
  column.type = static_cast<LoggedType>(first | 0x30U);
  if (column.type == LoggedType::Char) {
    column.size = reader.byte() | ((~uint32_t{first} & 0x30U) << 4U);
  } else if (column.type == LoggedType::Enum || column.type == LoggedType::Set) {
    column.size = take_between(reader, 1, 8);
  } else {
    throw Error("a column has the unknown type {}", first);
  }
}

void read_type_metadata(ByteReader& reader, LoggedColumn& column) {
  using enum LoggedType;
  switch (column.type) {
    case Tiny:
    case Short:
    case Int24:
    case Long:
    case LongLong:
    case Year:
    case Date:
    case OldTime:
    case OldDateTime:
    case OldTimestamp:
      return;
    case Float:
    case Double:
      reader.byte();
      return;
    case Time:
    case DateTime:
    case Timestamp:
      column.scale = take_between(reader, 0, 6);
      return;
    case Decimal:
      column.size = reader.byte();
      column.scale = reader.byte();
      decimal_size(column.size, column.scale);
      return;
    case Bit:
      column.size = take_between(reader, 0, 7);
      column.size += 8U * take_between(reader, 0, 8);
      return;
    case VarChar:
    case CompressedVarChar:
      column.size = take_little<uint16_t>(reader);
      return;
    case Blob:
    case CompressedBlob:
    case Geometry:
    case Json:
    case Vector:
      column.size = take_between(reader, 1, 4);
      return;
    case Char:
    case Enum:
    case Set:
      return read_char_metadata(reader, column);
  }
  throw Error("a column has the unknown type {}", static_cast<int>(column.type));
}

// Each list of the optional metadata has an entry only for some kinds of column.
struct ColumnKinds {
  ColumnKinds(std::vector<LoggedColumn>& columns, bool is_mariadb) {
    using enum LoggedType;
    for (LoggedColumn& column : columns) {
      const auto is = [&](auto... types) { return ((column.type == types) || ...); };
      if (is(Tiny, Short, Int24, Long, LongLong, Year, Float, Double, Decimal)) numbers.push_back(&column);
      if (is(Char, VarChar, CompressedVarChar, Blob, CompressedBlob, Vector) || (is_mariadb && is(Geometry))) {
        strings.push_back(&column);
      }
      if (is(Enum)) enums.push_back(&column);
      if (is(Set)) sets.push_back(&column);
      if (is(Enum, Set)) labelled.push_back(&column);
    }
  }

  LoggedColumns numbers;
  LoggedColumns strings;
  LoggedColumns enums;
  LoggedColumns sets;
  LoggedColumns labelled;
};

// Unlike the other bitmaps, this one begins at the highest bit.
void read_signs(ByteReader reader, const LoggedColumns& columns) {
  const std::string_view bitmap = take_bitmap(reader, columns.size());
  for (size_t i = 0; i < columns.size(); ++i) columns[i]->is_unsigned = has_bit(bitmap, i ^ 7U);
}

size_t take_index(ByteReader& reader, size_t count) {
  const uint64_t index = take_packed(reader);
  if (index >= count) throw Error("a table map refers to a column that it lacks");
  return index;
}

void read_usual_collation(ByteReader reader, const LoggedColumns& columns) {
  const auto usual = static_cast<uint32_t>(take_packed(reader));
  for (LoggedColumn* column : columns) column->collation = usual;
  while (!reader.done()) {
    LoggedColumn* exception = columns[take_index(reader, columns.size())];
    exception->collation = static_cast<uint32_t>(take_packed(reader));
  }
}

void read_collations(ByteReader reader, const LoggedColumns& columns) {
  for (LoggedColumn* column : columns) column->collation = static_cast<uint32_t>(take_packed(reader));
  if (!reader.done()) throw Error("a table map has more collations than columns of text");
}

void read_labels(ByteReader reader, const LoggedColumns& columns) {
  for (LoggedColumn* column : columns) {
    for (uint64_t left = take_packed(reader); left > 0; --left) column->labels.emplace_back(take_packed_string(reader));
  }
}

void read_primary_key(ByteReader reader, bool has_prefixes, TableMap& map) {
  while (!reader.done()) {
    map.primary_key.push_back(take_index(reader, map.columns.size()));
    if (has_prefixes) take_packed(reader);
  }
}

// The other fields, such as the kinds of geometry, do not bear on a value's text.
void read_optional_field(uint8_t field, ByteReader reader, const ColumnKinds& kinds, TableMap& map) {
  switch (field) {
    case 1:
      return read_signs(reader, kinds.numbers);
    case 2:
    case 10:
      return read_usual_collation(reader, field == 2 ? kinds.strings : kinds.labelled);
    case 3:
    case 11:
      return read_collations(reader, field == 3 ? kinds.strings : kinds.labelled);
    case 4:
      for (LoggedColumn& column : map.columns) column.name = take_packed_string(reader);
      map.is_full = true;
      return;
    case 5:
    case 6:
      return read_labels(reader, field == 5 ? kinds.sets : kinds.enums);
    case 8:
    case 9:
      return read_primary_key(reader, field == 9, map);
    default:
      return;
  }
}

std::string take_logged_name(ByteReader& reader) {
  std::string name(take_packed_string(reader));
  reader.byte();
  return name;
}

}  // namespace

TableMap parse_table_map(std::string_view body, bool is_mariadb) {
  ByteReader reader(body);
  TableMap map{.number = take_little<uint64_t>(reader, kTableNumberBytes)};
  reader.take(sizeof(uint16_t));
  map.database = take_logged_name(reader);
  map.table = take_logged_name(reader);
  try {
    for (const char type : take_packed_string(reader)) map.columns.push_back({.type = static_cast<LoggedType>(type)});
    ByteReader metadata(take_packed_string(reader));
    const std::string_view nullable = take_bitmap(reader, map.columns.size());
    for (size_t i = 0; i < map.columns.size(); ++i) {
      read_type_metadata(metadata, map.columns[i]);
      map.columns[i].is_nullable = has_bit(nullable, i);
    }
    const ColumnKinds kinds(map.columns, is_mariadb);
    while (!reader.done()) {
      const uint8_t field = reader.byte();
      read_optional_field(field, ByteReader(take_packed_string(reader)), kinds, map);
    }
  } catch (Error& flaw) {
    flaw.add_context(fmt::format("the table map of {}.{}", map.database, map.table));
    throw;
  }
  return map;
}

}  // namespace fanlog::mysql_source
