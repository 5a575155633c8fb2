#pragma once

#include <string>
#include <vector>

#include "sink/sqlite/database.h"
#include "sink/sqlite/dialect.h"

// Reads how a table is really declared, which includes what users added to it.
namespace fanlog::sqlite {

// A column that a user added.
struct AddedColumn {
  std::string name;
  // The column's part of the CREATE TABLE, from its name on.
  std::string definition;
  bool generated = false;
};

std::vector<AddedColumn> added_columns(Database& database, const Layout& layout);

// Whether the table is declared as the sink would declare it, but for the columns that users added.
bool has_own_declaration(Database& database, const Layout& layout);

// Whether the table has a unique index other than its primary key.
bool has_unique_index(Database& database, const std::string& table);

struct UniqueIndex {
  // Its columns or expressions, each with its collation, and the WHERE of a partial index, in SQL.
  std::vector<std::string> terms;
  std::string condition;
};

// Returns the table's unique indexes other than its primary key.
std::vector<UniqueIndex> unique_indexes(Database& database, const std::string& table);

}  // namespace fanlog::sqlite
