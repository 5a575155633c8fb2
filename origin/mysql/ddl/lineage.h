#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "origin/mysql/ddl/column_types.h"

// Rules follow a column by its id and its former names. Only the text of a statement tells a rename from a drop and an
// addition, so wherever that text was not seen, a column is marked with all the names that it may have had.
namespace fanlog::mysql_source {

template <typename Name>
void add_name(std::vector<Name>& names, const Name& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

template <typename Name>
void add_names(std::vector<Name>& names, const std::vector<Name>& more) {
  for (const Name& name : more) add_name(names, name);
}

// Gives `column` the history of `earlier`, which is the same column under this or another name.
void inherit_names(NativeColumn& column, const NativeColumn& earlier);

// Changes the ids that `ids` lists, in the columns and in the keys.
void renumber_columns(NativeTable& table, const std::map<ColumnId, ColumnId>& ids);

// `table` came from `earlier` in some way that was not seen. This gives its columns the ids of those with the same
// names, and marks the columns that are new or have changed places.
void pair_columns(NativeTable& table, const NativeTable& earlier);

// Marks each column whose expression reads others with their names.
void note_computed_columns(NativeTable& table);

// The columns that a generated column reads.
std::vector<ColumnId> columns_read_by(const NativeColumn& column, const NativeTable& table);

}  // namespace fanlog::mysql_source
