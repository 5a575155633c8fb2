#pragma once

#include <string>
#include <vector>

#include "sink/sqlite/database.h"
#include "sink/sqlite/layout.h"

// What a table really has, beyond its layout.
namespace fanlog::sqlite {

// A column that a user added.
struct AddedColumn {
  std::string name;
  // As in CREATE TABLE, from the name on.
  std::string definition;
  bool generated = false;
};

std::vector<std::string> column_names(Database& database, const std::string& table);
std::vector<AddedColumn> added_columns(Database& database, const Layout& layout);

// Whether the table is declared as the sink would declare it, but for the columns that users added.
bool is_declared_as(Database& database, const Layout& layout);

// The name of a plain index on just `columns` that is `prefix` and a hash. Empty if there is none.
std::string find_index(Database& database, const Layout& layout, const std::vector<ColumnId>& columns,
                       const std::string& prefix);

// Whether the table has a unique index other than its primary key.
bool has_unique_index(Database& database, const std::string& table);

}  // namespace fanlog::sqlite
