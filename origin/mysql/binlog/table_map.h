#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fanlog::mysql_source {

// The servers' numbers for the ways in which a value is stored.
enum class LoggedType : uint8_t {
  Tiny = 1,
  Short = 2,
  Long = 3,
  Float = 4,
  Double = 5,
  OldTimestamp = 7,
  LongLong = 8,
  Int24 = 9,
  Date = 10,
  OldTime = 11,
  OldDateTime = 12,
  Year = 13,
  VarChar = 15,
  Bit = 16,
  Timestamp = 17,
  DateTime = 18,
  Time = 19,
  CompressedBlob = 140,
  CompressedVarChar = 141,
  Vector = 242,
  Json = 245,
  Decimal = 246,
  Enum = 247,
  Set = 248,
  Blob = 252,
  Char = 254,
  Geometry = 255,
};

constexpr uint32_t kBinaryCollation = 63;
// A table map and a rows event both begin with the number of the map.
constexpr size_t kTableNumberBytes = 6;

struct LoggedColumn {
  std::string name;
  LoggedType type = LoggedType::Long;
  // The most bytes of a Char or VarChar, the bits of a Bit, the digits of a Decimal, the bytes of an Enum or Set, and
  // for the kin of Blob the bytes of the length that comes before a value.
  uint32_t size = 0;
  // The digits after the point of a Decimal, or of the seconds of a time.
  uint8_t scale = 0;
  bool is_unsigned = false;
  bool is_nullable = false;
  // It is 0 for a type that has none.
  uint32_t collation = 0;
  // The labels of an Enum or Set, in the column's own character set.
  std::vector<std::string> labels;
};

// The event that describes a table before its rows. It lists hidden and generated columns too.
struct TableMap {
  // The number by which row events refer to it. The server uses it again for other tables.
  uint64_t number = 0;
  std::string database;
  std::string table;
  std::vector<LoggedColumn> columns;
  // Indexes into `columns`.
  std::vector<size_t> primary_key;
  // False unless the server had binlog_row_metadata = FULL. Columns then lack their names, and perhaps more.
  bool is_full = false;
};

// Throws an Error if `body` is malformed, or has a type that is not known.
TableMap parse_table_map(std::string_view body, bool is_mariadb);

}  // namespace fanlog::mysql_source
