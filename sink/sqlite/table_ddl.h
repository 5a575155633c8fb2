#pragma once

#include <optional>
#include <string>

#include "sink/sqlite/database.h"
#include "sink/sqlite/layout.h"

// The DDL of one table. Each function keeps the layout that it is given true, and keeps the columns, indexes and
// triggers that users added.
namespace fanlog::sqlite {

void create_table(Database& database, const Layout& layout);
void drop_table(Database& database, const std::string& name);
void drop_index(Database& database, const std::string& name);
bool has_rows(Database& database, const std::string& table);

// Users' views and triggers follow.
void rename_table(Database& database, Layout& layout, const std::string& name);

// Gives the columns that `wanted` has too their names there, and clears the names of its other columns.
void rename_columns(Database& database, Layout& layout, const Layout& wanted);

void add_column(Database& database, Layout& layout, const StoredColumn& column,
                const std::optional<std::string>& value);

// Makes the table anew as `wanted`, whose columns it already has under the same names. If its rows do not fit that
// key, it gets none.
void rebuild(Database& database, Layout& layout, const Layout& wanted);

// Replaces the table's rows and key by those of `staging`, which stores alike, and drops that.
void take_rows(Database& database, Layout& layout, Layout staging);

}  // namespace fanlog::sqlite
