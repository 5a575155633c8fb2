#include "origin/writes/row_scope.h"

#include <algorithm>

namespace fanlog {
namespace {

bool has_cell_in_state(const ParentLink& link, std::span<const Cell> cells, Cell::State state) {
  return std::ranges::any_of(link.key, [&](const Field& field) { return cells[field.cell].state == state; });
}

}  // namespace

void RowScope::want_cells(const CellMap& table, const Predicate& condition) {
  for (const Field& field : condition.fields) rows_.want(table, field.cell);
  for (const Predicate& part : condition.parts) want_cells(table, part);
}

void RowScope::want_cells(const TableView& view) {
  const CellMap& table = rights_.cells_of(view.table());
  if (view.filter) want_cells(table, view.filter->condition());
  if (!view.follow) return;
  for (const Field& field : view.follow->key) rows_.want(table, field.cell);
  for (const ParentLink::Parent& parent : view.follow->parents) {
    for (const Field& field : parent.key) rows_.want(rights_.cells_of(parent.view->table()), field.cell);
    want_cells(*parent.view);
  }
}

CachedRow* RowScope::parent_row(const ParentLink& link, const ParentLink::Parent& parent, std::span<const Cell> cells) {
  const CellMap& table = rights_.cells_of(parent.view->table());
  if (table.key.size() != parent.key.size()) return nullptr;
  std::string key;
  for (const size_t cell : table.key) {
    const auto field = std::ranges::find(parent.key, cell, &Field::cell);
    if (field == parent.key.end()) return nullptr;
    put_cell(key, cells[link.key[static_cast<size_t>(field - parent.key.begin())].cell]);
  }
  return &rows_.at(table, key);
}

std::vector<Cell> RowScope::parent_by_other_columns(const ParentLink& link, const ParentLink::Parent& parent,
                                                    std::span<const Cell> cells) {
  std::vector<ColumnId> columns;
  std::string values;
  for (size_t i = 0; i < link.key.size(); ++i) {
    columns.push_back(parent.key[i].column->id);
    put_cell(values, cells[link.key[i].cell]);
  }
  return rows_.fetch_by(rights_.cells_of(parent.view->table()), columns, values);
}

void RowScope::fetch_parents(std::vector<Question> questions) {
  while (!questions.empty()) {
    std::vector<CachedRow*> parents;
    std::vector<const TableView*> views;
    for (const Question& question : questions) {
      const ParentLink& link = *question.view->follow;
      if (has_cell_in_state(link, question.cells, Cell::State::Null)) continue;
      if (has_cell_in_state(link, question.cells, Cell::State::Unchanged)) continue;
      for (const ParentLink::Parent& parent : link.parents) {
        CachedRow* row = parent_row(link, parent, question.cells);
        if (row == nullptr || row->is_expected) continue;
        parents.push_back(row);
        views.push_back(parent.view.get());
      }
    }
    rows_.fetch(parents, false);
    questions.clear();
    for (size_t i = 0; i < parents.size(); ++i) {
      if (!views[i]->follow || parents[i]->state != CachedRow::State::Present) continue;
      questions.push_back({views[i], parents[i]->cells});
    }
  }
}

Truth RowScope::keeps(const TableView& view, std::span<const Cell> cells, const RowNames* removed) {
  try {
    if (view.filter && !view.filter->passes(cells, scratch_)) return Truth::False;
  } catch (const Error&) {
    // A cell is missing, or has a text that only the source can read.
    return Truth::Unknown;
  }
  if (!view.follow) return Truth::True;
  const ParentLink& link = *view.follow;
  if (has_cell_in_state(link, cells, Cell::State::Null)) return Truth::False;
  if (has_cell_in_state(link, cells, Cell::State::Unchanged)) return Truth::Unknown;
  for (const ParentLink::Parent& parent : link.parents) {
    CachedRow* row = parent_row(link, parent, cells);
    if (row == nullptr) {
      const std::vector<Cell> found = parent_by_other_columns(link, parent, cells);
      if (!found.empty()) return keeps(*parent.view, found, removed);
      continue;
    }
    rows_.fetch({&row, 1}, false);
    if (row->state == CachedRow::State::Present) return keeps(*parent.view, row->cells, removed);
    if (removed != nullptr && removed->contains({parent.view->id(), row->key})) return Truth::True;
  }
  return Truth::Unknown;
}

}  // namespace fanlog
