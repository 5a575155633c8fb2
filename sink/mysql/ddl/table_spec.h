#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/rules/shape.h"

// A table as the sink declares it on MySQL or MariaDB, with all that writing and reading its rows needs. The ledger and
// the journal store these structs, so members and values may only be added at their ends, with a new format.
namespace fanlog::mysql_sink {

// How a cell's text becomes SQL, and the server's text a cell again.
enum class Storage : uint8_t { Text, Char, Enum, Json, Number, Boolean, Float, Double, Bytes, Bit, Date, Clock };

struct ColumnSpec {
  // It is 0 for a column that no cell fills.
  ColumnId id = 0;
  std::string name;
  std::string source_name;
  ValueKind kind = ValueKind::Other;
  std::string text_form;
  Storage storage = Storage::Text;
  // The type with its collation. It is empty for a column that the sink has found and not declared.
  std::string type;
  bool not_null = false;
  // What follows DEFAULT.
  std::string default_sql;
  // What follows ON UPDATE.
  std::string stamp_sql;
  bool is_auto_increment = false;
  bool is_invisible = false;
  // The key of the SequenceValue that its AUTO_INCREMENT follows.
  std::string counter;
  // The source's type has values that this one lacks. See scheme/rules/unfit.h.
  bool refuses_unfit = false;
  // MySQL's floats keep the sign of a zero, and MariaDB's do not.
  bool has_negative_zero = false;
  // A limit in characters or bytes that the source's column does not have, or 0.
  uint32_t longest = 0;
  // The length to which a Char is padded in the stream.
  uint32_t padded_length = 0;
  // It is kept outside the row, so it takes only an expression as its default and only a prefix in an index.
  bool is_large = false;
  // The server takes two of its values for equal only if their cells are.
  bool is_bytewise = true;
  // It is an ENUM, none of whose labels is empty.
  bool lacks_blank_label = false;

  // The whole definition after the name.
  std::string definition() const;
  bool operator==(const ColumnSpec&) const = default;

  template <typename Self, typename Visit>
  static void members(Self& self, Visit& visit) {
    visit(self.id, self.name, self.source_name, self.kind, self.text_form, self.storage, self.type, self.not_null,
          self.default_sql, self.stamp_sql, self.is_auto_increment, self.is_invisible, self.counter, self.refuses_unfit,
          self.has_negative_zero, self.longest, self.padded_length, self.is_large, self.is_bytewise,
          self.lacks_blank_label);
  }
};

struct IndexSpec {
  enum class Kind : uint8_t { Plain, Unique, Primary, Fulltext, Spatial };

  struct Part {
    ColumnId column = 0;
    uint32_t prefix = 0;
    bool is_descending = false;

    bool operator==(const Part&) const = default;

    template <typename Self, typename Visit>
    static void members(Self& self, Visit& visit) {
      visit(self.column, self.prefix, self.is_descending);
    }
  };

  std::string name;
  Kind kind = Kind::Plain;
  std::vector<Part> parts;
  // Rows are found by it, or an AUTO_INCREMENT needs it. A load builds the other indexes after its rows.
  bool is_essential = false;

  bool is_unique() const { return kind == Kind::Unique || kind == Kind::Primary; }
  bool operator==(const IndexSpec&) const = default;

  template <typename Self, typename Visit>
  static void members(Self& self, Visit& visit) {
    visit(self.name, self.kind, self.parts, self.is_essential);
  }
};

// What users have added to the table is not in here, and neither is its name.
struct TableSpec {
  // "schema.name" on the source, for messages.
  std::string source_name;
  std::vector<ColumnSpec> columns;
  // The columns that identify a row. An index may not enforce that.
  std::vector<ColumnId> key;
  std::vector<IndexSpec> indexes;
  std::string collation;

  // These return null if there is none.
  const ColumnSpec* column(ColumnId id) const;
  const ColumnSpec* column_named(std::string_view name) const;
  // The key as places in `columns`.
  std::vector<size_t> key_places() const;
  // Forgets the column, and the indexes that have it.
  void erase_column(ColumnId id);

  // "UNIQUE KEY `name` (`a`, `b`(20))"
  std::string index_definition(const IndexSpec& index) const;
  // All that follows the name in CREATE TABLE.
  std::string definition() const;
  bool operator==(const TableSpec&) const = default;

  template <typename Self, typename Visit>
  static void members(Self& self, Visit& visit) {
    visit(self.source_name, self.columns, self.key, self.indexes, self.collation);
  }
};

// Names the index by which the rows of a table without a primary key are found.
constexpr std::string_view kRowIndex = "_fanlog_rows";

// The server ignores the case of columns' and indexes' names.
bool is_same_name(std::string_view one, std::string_view other);

// Returns `stored` with just the view's cells as its columns, in their order. Throws a Mismatch if it lacks one, or has
// another key.
TableSpec arranged_for(const TableView& view, const TableSpec& stored);

}  // namespace fanlog::mysql_sink
