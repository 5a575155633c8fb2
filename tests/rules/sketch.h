#pragma once

#include <string>
#include <utility>
#include <vector>

#include "scheme/change.h"
#include "scheme/rules/shape.h"
#include "support/text/text.h"

// Tables, catalogs and rows without a source.
namespace fanlog::test {

// Numbers the columns from 1.
inline Table sketch_table(TableId id, const std::string& name,
                          const std::vector<std::pair<std::string, ValueKind>>& columns,
                          std::vector<ColumnId> key = {1}) {
  Table table{.id = id, .name = {"public", name}, .key = std::move(key)};
  for (const auto& [column_name, kind] : columns) {
    table.columns.push_back({.id = static_cast<ColumnId>(table.columns.size() + 1),
                             .name = column_name,
                             .type = "some type",
                             .kind = kind});
  }
  return table;
}

// Creates or changes the tables in one statement.
inline void define(Catalog& catalog, const std::vector<Table>& tables) {
  CatalogChange change;
  for (const Table& table : tables) change.defined.push_back({std::to_string(table.id), "", table});
  catalog.apply(catalog.refine(change));
}

inline void undefine(Catalog& catalog, TableId id) { catalog.apply({.dropped = {std::to_string(id)}}); }

// "NULL" is NULL and "=" is unchanged. The cells point into `texts`.
inline std::vector<Cell> cells_of(const std::vector<std::string>& texts) {
  std::vector<Cell> cells;
  cells.reserve(texts.size());
  for (const std::string& text : texts) {
    cells.push_back(text == "NULL" ? Cell::null() : text == "=" ? Cell::unchanged() : Cell::value(text));
  }
  return cells;
}

inline std::string row_of(const std::vector<std::string>& texts) {
  std::string row;
  for (const Cell cell : cells_of(texts)) put_cell(row, cell);
  return row;
}

inline std::string text_of(Row row) {
  std::vector<Cell> cells;
  unpack(row, cells);
  std::vector<std::string> texts;
  texts.reserve(cells.size());
  for (const Cell cell : cells) texts.emplace_back(cell.is_null() ? "NULL" : cell.is_unchanged() ? "=" : cell.bytes);
  return join(texts, ",");
}

}  // namespace fanlog::test
