#include "sink/sql/ddl/schema_editor.h"

#include <fmt/core.h>

namespace fanlog::sql {

void rename_columns(SchemaEditor& editor, Layout& table, const Layout& wanted) {
  const auto rename = [&](StoredColumn& column, const std::string& name) {
    editor.rename_column(table.name, column.name, name);
    column.name = name;
  };
  std::map<std::string, ColumnId> claims;
  for (const StoredColumn& column : wanted.columns) claims[editor.dialect().fold(column.name)] = column.id;
  for (StoredColumn& column : table.columns) {
    const auto claim = claims.find(editor.dialect().fold(column.name));
    if (claim == claims.end() || claim->second == column.id) continue;
    rename(column, fmt::format("{}{}_aside", kOwnPrefix, column.id));
  }
  for (StoredColumn& column : table.columns) {
    const StoredColumn* goal = wanted.column(column.id);
    if (goal != nullptr && goal->name != column.name) rename(column, goal->name);
  }
}

}  // namespace fanlog::sql
