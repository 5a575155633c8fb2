#include "origin/writes/row_cache.h"

#include <algorithm>

namespace fanlog {

RowCache::TableRows& RowCache::table_of(const CellMap& table) {
  const auto [entry, is_new] = tables_.try_emplace(table.table->id);
  if (is_new) {
    entry->second.is_wanted.resize(table.columns.size());
    for (const size_t cell : table.key) entry->second.is_wanted[cell] = true;
  }
  return entry->second;
}

CachedRow& RowCache::at(const CellMap& table, Row key) {
  auto& rows = table_of(table).rows;
  if (const auto found = rows.find(key); found != rows.end()) return *found->second;
  CachedRow& row = rows_.emplace_back(CachedRow{.table = &table, .key = std::string(key)});
  rows.emplace(row.key, &row);
  return row;
}

std::vector<std::vector<Cell>> RowCache::read(const CellMap& table, std::span<const ColumnId> by,
                                              std::span<const Row> keys, bool locks) {
  const std::vector<bool>& is_wanted = table_of(table).is_wanted;
  std::vector<size_t> cells;
  std::vector<ColumnId> columns;
  for (size_t cell = 0; cell < is_wanted.size(); ++cell) {
    if (!is_wanted[cell]) continue;
    cells.push_back(cell);
    columns.push_back(table.columns[cell]->id);
  }
  session_.open_table(*table.table);
  std::vector<std::optional<std::string>> found = session_.read_rows({*table.table, by, keys, columns, locks});
  FANLOG_ASSERT(found.size() == keys.size());
  std::vector<std::vector<Cell>> rows(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!found[i]) continue;
    rows[i].assign(table.columns.size(), Cell::unchanged());
    ByteReader reader(values_.emplace_back(std::move(*found[i])));
    for (const size_t cell : cells) rows[i][cell] = take_cell(reader);
  }
  return rows;
}

void RowCache::fetch(std::span<CachedRow* const> rows, bool locks) {
  std::vector<std::vector<CachedRow*>> by_table;
  for (CachedRow* row : rows) {
    if (locks ? row->is_locked : row->state != CachedRow::State::Unread) continue;
    // This keeps a row that is listed twice from being read twice.
    row->state = CachedRow::State::Absent;
    row->is_locked = locks;
    auto group = std::ranges::find_if(by_table, [&](const auto& one) { return one.front()->table == row->table; });
    (group == by_table.end() ? by_table.emplace_back() : *group).push_back(row);
  }
  for (const std::vector<CachedRow*>& group : by_table) {
    const CellMap& table = *group.front()->table;
    std::vector<Row> keys;
    keys.reserve(group.size());
    for (const CachedRow* row : group) keys.emplace_back(row->key);
    std::vector<std::vector<Cell>> found = read(table, table.table->key, keys, locks);
    for (size_t i = 0; i < group.size(); ++i) {
      if (found[i].empty()) continue;
      group[i]->state = CachedRow::State::Present;
      group[i]->cells = std::move(found[i]);
      group[i]->is_respelt = table.key_of(group[i]->cells) != group[i]->key;
    }
  }
}

std::vector<Cell> RowCache::fetch_by(const CellMap& table, std::span<const ColumnId> columns, Row values) {
  return std::move(read(table, columns, {&values, 1}, false).front());
}

}  // namespace fanlog
