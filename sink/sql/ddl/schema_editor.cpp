#include "sink/sql/ddl/schema_editor.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fanlog::sql {

void rename_columns(SchemaEditor& editor, Layout& table, const Layout& wanted) {
  const auto rename = [&](StoredColumn& column, const std::string& name) {
    editor.rename_column(table.name, column.name, name);
    column.name = name;
  };
  std::map<std::string, const StoredColumn*> claims;
  for (const std::vector<StoredColumn>* goals : {&wanted.columns, &wanted.generated}) {
    for (const StoredColumn& goal : *goals) claims[editor.dialect().fold(goal.name)] = &goal;
  }
  // A generated column that becomes a plain one has no goal: it steps aside for a new column.
  std::vector<std::pair<StoredColumn*, const StoredColumn*>> moves;
  for (StoredColumn& column : table.columns) moves.emplace_back(&column, wanted.column(column.id));
  for (StoredColumn& column : table.generated) {
    const auto goal = std::ranges::find(wanted.generated, column.id, &StoredColumn::id);
    moves.emplace_back(&column, goal == wanted.generated.end() ? nullptr : &*goal);
  }
  for (const auto& [column, goal] : moves) {
    const auto claim = claims.find(editor.dialect().fold(column->name));
    if (claim == claims.end() || claim->second == goal) continue;
    rename(*column, fmt::format("{}{}_aside", kOwnPrefix, column->id));
  }
  for (const auto& [column, goal] : moves) {
    if (goal != nullptr && goal->name != column->name) rename(*column, goal->name);
  }
}

}  // namespace fanlog::sql
