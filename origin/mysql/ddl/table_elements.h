#pragma once

#include <optional>
#include <string>
#include <vector>

#include "origin/mysql/ddl/collations.h"
#include "origin/mysql/ddl/column_types.h"

// The parts that CREATE TABLE and ALTER TABLE have in common. They name columns, and know no ids yet.
namespace fanlog::mysql_source {

struct IndexClause {
  NativeIndex index;
  // One for each of its parts. That of an expression is empty.
  std::vector<std::string> columns;
  bool is_optional = false;
};

struct ForeignKeyClause {
  // Its parent's schema is empty if the statement names none.
  NativeForeignKey key;
  std::vector<std::string> columns;
  // The name for the index that the server adds if it finds none for the key.
  std::string index_name;
  bool is_optional = false;
};

struct KeyClauses {
  std::vector<IndexClause> indexes;
  std::vector<ForeignKeyClause> foreign_keys;
};

struct ColumnClause {
  NativeColumn column;
  // Whether it is known what rows get that exist when the column is added. That is `fill`, or NULL if there is none.
  bool is_fill_known = false;
  std::optional<std::string> fill;
  bool is_first = false;
  std::string after;
  // Why all of this but the column's name may be wrong, or empty.
  std::string doubt;

  bool moves() const { return is_first || !after.empty(); }
};

struct TableOptions {
  CollationClause collation;
  std::string engine;
  bool is_system_versioned = false;
  bool is_sequence = false;

  // Passes over the options that change neither the rows nor the columns.
  void parse(Cursor at);
};

// The keys that the column declares go into `keys`. It throws an Error only if `at` does not begin with a name.
ColumnClause parse_column(Cursor at, const std::string& table_collation, const DdlContext& context, KeyClauses& keys);

// Takes what follows DEFAULT, for a column whose type is known. Returns false if its value is not known.
bool parse_default(Cursor& at, ColumnClause& clause, const DdlContext& context);

// Returns false if `at` is no index, constraint or period, and so must be a column.
bool parse_key(Cursor at, KeyClauses& keys);
// Reads the list of an index's columns.
void parse_index_parts(Cursor list, IndexClause& clause);
// Takes what follows REFERENCES.
void parse_reference(Cursor& at, NativeForeignKey& key);
// Takes a name that may have a database before it.
TableName parse_table_name(Cursor& at, const std::string& default_database);

// Gives the keys the names that the server would, and makes the primary key's columns NOT NULL. Throws an Error if the
// table lacks one of their columns.
void add_keys(NativeTable& table, KeyClauses keys);

inline bool changes_children(const NativeForeignKey& key) {
  return key.on_delete != ReferentialAction::None || key.on_update != ReferentialAction::None;
}

// The names of columns, indexes and constraints ignore case. These return null if there is none.
bool is_same_name(std::string_view one, std::string_view other);
template <typename Items>
auto find_named(Items& items, std::string_view name) -> decltype(items.data()) {
  for (auto& item : items) {
    if (is_same_name(item.name, name)) return &item;
  }
  return nullptr;
}

}  // namespace fanlog::mysql_source
