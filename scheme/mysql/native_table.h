#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/definition.h"

// A table of MySQL or MariaDB in the server's own terms, which is what `Definition::native` holds for such a source.
// The origin follows DDL on it, and a target of the same family declares its columns and indexes by it.
//
// Names of types, character sets and collations are in lower case, and "utf8" is spelt "utf8mb3". All text is UTF-8.
namespace fanlog::mysql {

struct NativeType {
  // The name that the server's catalog shows, such as "int", "varchar", "mediumblob" or "point".
  std::string name;
  // The first number in brackets: a length, a precision, a display width or the digits of a fraction of a second.
  std::optional<uint32_t> size;
  // The second number in brackets.
  std::optional<uint32_t> scale;
  bool is_unsigned = false;
  bool is_zerofill = false;
  // The labels of an ENUM or a SET.
  std::vector<std::string> labels;
  // The server's catalog shows a character beyond the Basic Multilingual Plane as `?`, so these labels may be wrong.
  bool has_doubtful_labels = false;
  // Both are empty for a type that holds no text.
  std::string charset;
  std::string collation;

  bool operator==(const NativeType&) const = default;
};

struct NativeColumn {
  enum class Generated : uint8_t { No = 0, Virtual = 1, Stored = 2 };

  ColumnId id = 0;
  std::string name;
  NativeType type;
  bool not_null = false;
  // These two are as in `Column`.
  DefaultKind default_kind = DefaultKind::None;
  std::string default_value;
  // A default of any other kind, as SQL without the brackets around it.
  std::string default_expression;
  // It has ON UPDATE CURRENT_TIMESTAMP.
  bool is_stamped_on_update = false;
  // Rows have a cell for a generated column too, as the log has its values.
  Generated generated = Generated::No;
  // As SQL without the brackets around it. Names are bare or in backticks, and a backslash escapes in strings.
  std::string generation_expression;
  bool is_invisible = false;
  // These two are as in `Column`. They are here too because the shadow of an online migration has no neutral table.
  std::vector<std::string> former_names;
  std::vector<std::string> possible_sources;

  bool operator==(const NativeColumn&) const = default;
};

struct NativeIndex {
  enum class Kind : uint8_t { Plain = 0, Unique = 1, Primary = 2, Fulltext = 3, Spatial = 4, Vector = 5 };

  struct Part {
    // It is 0 for an expression, whose text is not kept.
    ColumnId column = 0;
    // How many characters or bytes of the column are indexed, or 0 for all.
    uint32_t prefix = 0;
    bool is_descending = false;

    bool operator==(const Part&) const = default;
  };

  std::string name;
  Kind kind = Kind::Plain;
  std::vector<Part> parts;
  // The server made it for a foreign key, and drops it once another index serves that. Its catalog does not show this.
  bool is_implicit = false;

  bool operator==(const NativeIndex&) const = default;
};

struct NativeForeignKey {
  std::string name;
  std::vector<ColumnId> columns;
  // The server knows a parent by its name, and lets a key point to a table that does not exist.
  TableName parent;
  std::vector<std::string> parent_columns;
  ReferentialAction on_delete = ReferentialAction::None;
  ReferentialAction on_update = ReferentialAction::None;
  // One of `parent_columns` has been renamed since the key was made.
  bool has_renamed_parent_column = false;

  bool operator==(const NativeForeignKey&) const = default;
};

struct NativeTable {
  TableId id = 0;
  TableName name;
  std::vector<NativeColumn> columns;
  // The primary key is among them, with the name "PRIMARY".
  std::vector<NativeIndex> indexes;
  std::vector<NativeForeignKey> foreign_keys;
  // In lower case, such as "innodb". It is empty while the origin does not know it.
  std::string engine;
  // The default for new columns.
  std::string collation;
  // MariaDB keeps the history of its rows, and logs that as rows too.
  bool is_system_versioned = false;

  // The rest is for the origin alone.
  ColumnId next_column_id = 1;
  std::vector<TableName> former_names;
  // The tables that it may once have been, under whose rules it stays.
  std::vector<TableName> possible_names;
  // If it is a helper table of an online migration, this is the name of the table that is being migrated.
  std::string shadow_of;
  // Its columns with an id below this are that table's columns with the same ids.
  ColumnId inherited_below = 0;

  // These return null if there is no such column or key.
  const NativeColumn* column(ColumnId wanted) const;
  const NativeIndex* primary_key() const;
  bool operator==(const NativeTable&) const = default;
};

std::string encode_native_table(const NativeTable& table);
// Throws an Error if the bytes are malformed. Only a definition that has a `table` is sure to hold one.
NativeTable decode_native_table(std::string_view native);

// The type as the server's catalog spells it, without its character set: "int(10) unsigned", "enum('a','b')". A
// backslash in a label is an escape.
std::string type_sql(const NativeType& type);

}  // namespace fanlog::mysql
