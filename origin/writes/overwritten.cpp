#include "origin/writes/overwritten.h"

#include <utility>
#include <vector>

#include "support/text/text.h"

namespace fanlog {
namespace {

ProposedLayout layout_of_cells(const CellMap& table, const std::vector<size_t>& cells) {
  ProposedLayout layout{.table = table.table->id, .table_name = table.table->name.text()};
  for (const size_t cell : cells) {
    layout.columns.push_back(table.columns[cell]->id);
    layout.column_names.push_back(table.columns[cell]->name);
  }
  return layout;
}

}  // namespace

void OverwrittenValues::note_update(const CachedRow& row, std::span<const Cell> written,
                                    std::span<const size_t> lost_cells) {
  const CellMap& table = *row.table;
  std::vector<size_t> cells = table.key;
  cells.insert(cells.end(), lost_cells.begin(), lost_cells.end());
  ProposedChange change{undoing.index_of(layout_of_cells(table, cells)), Operation::Update};
  for (const size_t cell : table.key)
    put_cell(change.before, written[cell].is_unchanged() ? row.cells[cell] : written[cell]);
  change.after = change.before;
  std::vector<std::string> names;
  for (const size_t cell : lost_cells) {
    put_cell(change.before, written[cell]);
    put_cell(change.after, row.cells[cell]);
    names.push_back(table.columns[cell]->name);
  }
  undoing.changes.push_back(std::move(change));
  if (detail.empty()) detail = fmt::format("{}: the copy replaced {}", table.describe(row.key), join(names, ", "));
}

void OverwrittenValues::note_delete(const CachedRow& row, const BoundLayout& layout) {
  std::vector<size_t> cells;
  for (const BoundLayout::Part& part : layout.parts) {
    if (part.cell != CellMap::kNoCell && !part.is_hidden) cells.push_back(part.cell);
  }
  ProposedChange change{undoing.index_of(layout_of_cells(*row.table, cells)), Operation::Insert};
  for (const size_t cell : cells) put_cell(change.after, row.cells[cell]);
  undoing.changes.push_back(std::move(change));
  if (detail.empty()) detail = row.table->describe(row.key) + ": the copy deleted it after it had changed";
}

}  // namespace fanlog
