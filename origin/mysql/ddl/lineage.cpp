#include "origin/mysql/ddl/lineage.h"

#include "origin/mysql/ddl/table_elements.h"

namespace fanlog::mysql_source {
namespace {

void add_source(NativeColumn& column, const NativeColumn& source) {
  add_name(column.possible_sources, source.name);
  add_names(column.possible_sources, source.former_names);
  add_names(column.possible_sources, source.possible_sources);
}

std::vector<ColumnId> columns_named_in(const std::string& expression, const NativeTable& table) {
  std::vector<ColumnId> ids;
  if (expression.empty()) return ids;
  const std::vector<Token> tokens = tokenize({.text = expression});
  for (Cursor at(tokens); !at.done();) {
    const Token& token = at.take();
    const NativeColumn* column = token.is_name() && !at.is_at("(") ? find_named(table.columns, token.text) : nullptr;
    if (column != nullptr) add_name(ids, column->id);
  }
  return ids;
}

}  // namespace

void inherit_names(NativeColumn& column, const NativeColumn& earlier) {
  std::vector<std::string> names = earlier.former_names;
  if (earlier.name != column.name) add_name(names, earlier.name);
  add_names(names, column.former_names);
  column.former_names = std::move(names);
  add_names(column.possible_sources, earlier.possible_sources);
}

void renumber_columns(NativeTable& table, const std::map<ColumnId, ColumnId>& ids) {
  const auto renumber = [&](ColumnId& id) {
    if (const auto found = ids.find(id); found != ids.end()) id = found->second;
  };
  for (NativeColumn& column : table.columns) renumber(column.id);
  for (NativeIndex& index : table.indexes) {
    for (NativeIndex::Part& part : index.parts) renumber(part.column);
  }
  for (NativeForeignKey& key : table.foreign_keys) std::ranges::for_each(key.columns, renumber);
}

void pair_columns(NativeTable& table, const NativeTable& earlier) {
  std::map<ColumnId, ColumnId> ids;
  std::vector<NativeColumn*> paired;
  table.next_column_id = earlier.next_column_id;
  for (NativeColumn& column : table.columns) {
    const NativeColumn* namesake = find_named(earlier.columns, column.name);
    ids[column.id] = namesake != nullptr ? namesake->id : table.next_column_id++;
    if (namesake != nullptr) {
      inherit_names(column, *namesake);
      paired.push_back(&column);
    } else {
      // It may have been any column, even one whose name is still in use.
      for (const NativeColumn& source : earlier.columns) add_source(column, source);
    }
  }
  // Columns that have changed places may have swapped their names instead, or taken that of one that is gone.
  std::vector<NativeColumn*> moved;
  std::vector<const NativeColumn*> suspects;
  auto next = paired.begin();
  for (const NativeColumn& old : earlier.columns) {
    if (next != paired.end() && find_named(table.columns, old.name) != nullptr) {
      NativeColumn* in_its_place = *next++;
      if (is_same_name(in_its_place->name, old.name)) continue;
      moved.push_back(in_its_place);
    }
    suspects.push_back(&old);
  }
  for (NativeColumn* column : moved) {
    for (const NativeColumn* source : suspects) add_source(*column, *source);
  }
  renumber_columns(table, ids);
}

void note_computed_columns(NativeTable& table) {
  for (NativeColumn& column : table.columns) {
    for (const std::string* expression : {&column.generation_expression, &column.default_expression}) {
      for (const ColumnId id : columns_named_in(*expression, table)) {
        if (id != column.id) add_source(column, *table.column(id));
      }
    }
  }
}

// The text of an expression lags behind a rename until the catalog has been read, so this goes by the marks.
std::vector<ColumnId> columns_read_by(const NativeColumn& column, const NativeTable& table) {
  std::vector<ColumnId> ids;
  if (column.generated == NativeColumn::Generated::No) return ids;
  const auto is_source = [&](const std::string& name) { return std::ranges::count(column.possible_sources, name) > 0; };
  for (const NativeColumn& other : table.columns) {
    if (is_source(other.name) || std::ranges::any_of(other.former_names, is_source)) ids.push_back(other.id);
  }
  return ids;
}

}  // namespace fanlog::mysql_source
