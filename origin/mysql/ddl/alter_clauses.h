#pragma once

#include <optional>
#include <string>
#include <vector>

#include "origin/mysql/ddl/table_elements.h"

namespace fanlog::mysql_source {

// The clauses of one ALTER TABLE, sorted by what they do. The server does not apply them one after another: the names
// that they drop, change or rename are all those of the table as it was.
struct AlterClauses {
  struct Name {
    std::string name;
    // It has IF EXISTS, or for a new column IF NOT EXISTS.
    bool is_optional = false;
  };

  struct Rename {
    Name from;
    std::string to;
  };

  // ADD, CHANGE or MODIFY.
  struct ColumnDefinition {
    // Its name is empty for ADD.
    Name replaces;
    // It is parsed later, because another clause may change the table's collation.
    Cursor definition;
  };

  // ALTER COLUMN.
  struct ColumnSetting {
    Name column;
    Cursor action;
  };

  std::vector<ColumnDefinition> definitions;
  std::vector<Name> dropped_columns;
  std::vector<Rename> renamed_columns;
  std::vector<ColumnSetting> settings;

  KeyClauses keys;
  std::vector<Name> dropped_indexes;
  std::vector<Name> dropped_foreign_keys;
  // DROP CONSTRAINT drops an index of its name only if that is unique.
  std::vector<std::string> dropped_unique_keys;
  std::vector<Rename> renamed_indexes;

  TableOptions options;
  std::optional<CollationClause> conversion;
  std::optional<bool> is_system_versioned;
  std::optional<TableName> new_name;
  // A table that swaps its rows with a partition, becomes one, or is made of one.
  std::optional<TableName> partner;
  bool absorbs_partner = false;

  // A clause may have the server copy the rows into a new table, whatever becomes of the columns.
  bool may_copy = false;

  // Why rows change with no row event, and why the clauses may do more than is listed here. Either may be empty.
  std::string rewrite;
  std::string doubt;

  // A clause that it does not understand sets `doubt`, and the others still count.
  void parse(Cursor at, const std::string& default_database);
};

}  // namespace fanlog::mysql_source
