// Gathers a run and reads its rows. change_verdicts.cpp judges the changes.

#include "origin/writes/change_run.h"

#include <algorithm>

namespace fanlog {

ChangeRun::ChangeRun(WriteSession& session, WriteRights& rights, WriteManner manner)
    : session_(session),
      manner_(manner),
      rows_(session),
      scope_(rights, rows_),
      plan_(manner >= WriteManner::InOrder) {}

void ChangeRun::unpack_rows(const Entry& entry) {
  unpack(entry.change->before, before_);
  unpack(entry.change->after, after_);
}

bool ChangeRun::add(Entry entry) {
  const BoundLayout& layout = *entry.layout;
  const TableEffects& effects = *entry.effects;
  const Operation operation = entry.change->operation;
  unpack_rows(entry);
  bool has_effects = operation == Operation::Insert ? effects.on_insert : effects.on_delete;
  bool changes_key = false;
  if (operation == Operation::Update) {
    has_effects = effects.on_update;
    for (size_t part = 0; part < layout.parts.size(); ++part) {
      const size_t cell = layout.parts[part].cell;
      if (cell == CellMap::kNoCell || !changes_cell(part)) continue;
      changes_key |= layout.parts[part].is_key;
      has_effects |= std::ranges::count(effects.cascading_columns, layout.table->columns[cell]->id) > 0;
    }
  }
  const std::string key = layout.key_of(operation == Operation::Insert ? after_ : before_);
  const bool is_known = rows_.has(*layout.table, key);
  if (!entries_.empty()) {
    if (is_closed_ || changes_key || has_effects != has_effects_) return false;
    const Entry& first = entries_.front();
    if (has_effects && (is_known || first.layout != &layout || first.change->operation != operation)) return false;
  }
  has_effects_ = has_effects;
  // The cache knows a row by its key, and so cannot follow it to another.
  is_closed_ = changes_key || manner_ == WriteManner::OneByOne;
  entry.row = &rows_.at(*layout.table, key);
  if (!is_known) entry.row->is_expected = operation == Operation::Insert && manner_ == WriteManner::Hopeful;
  entries_.push_back(entry);
  return true;
}

// Gives the cells that the change sets, in the table's order.
std::vector<Cell> ChangeRun::proposed_cells(const Entry& entry) const {
  std::vector<Cell> cells(entry.layout->table->columns.size(), Cell::unchanged());
  for (size_t part = 0; part < after_.size(); ++part) {
    const BoundLayout::Part& bound = entry.layout->parts[part];
    if (bound.cell == CellMap::kNoCell || bound.is_hidden || !changes_cell(part)) continue;
    // A copy that lacks a column's default has NULL where its application left the column out.
    const bool takes_default = before_.empty() && after_[part].is_null() && !bound.is_key &&
                               entry.layout->table->columns[bound.cell]->not_null;
    if (!takes_default) cells[bound.cell] = after_[part];
  }
  return cells;
}

void ChangeRun::fetch() {
  std::set<std::pair<const BoundLayout*, bool>> prepared;
  std::vector<CachedRow*> rows;
  for (const Entry& entry : entries_) {
    if (!entry.row->is_expected) rows.push_back(entry.row);
    const bool compares = entry.change->operation != Operation::Insert || entry.layout->copy_wins;
    if (!prepared.emplace(entry.layout, compares).second) continue;
    scope_.want_cells(*entry.layout->view);
    for (const BoundLayout::Part& part : entry.layout->parts) {
      if (compares && part.cell != CellMap::kNoCell && !part.is_hidden) rows_.want(*entry.layout->table, part.cell);
    }
  }
  rows_.fetch(rows, true);

  std::vector<RowScope::Question> questions;
  for (const Entry& entry : entries_) {
    const TableView* view = entry.layout->view.get();
    if (!view->follow) continue;
    if (entry.row->state == CachedRow::State::Present) questions.push_back({view, entry.row->cells});
    unpack_rows(entry);
    if (!after_.empty()) questions.push_back({view, proposed_cells(entry)});
  }
  scope_.fetch_parents(std::move(questions));
}

void ChangeRun::judge(std::span<const Entry> changes, ProposalProgress& progress) {
  former_rows_.clear();
  plan_.settle();
  try {
    for (const Entry& entry : changes) {
      unpack_rows(entry);
      if (entry.change->operation == Operation::Insert) judge_insert(entry, progress);
      if (entry.change->operation == Operation::Update) judge_update(entry, progress);
      if (entry.change->operation == Operation::Delete) judge_delete(entry, progress);
    }
  } catch (const Objection&) {
    plan_.undo();
    for (auto former = former_rows_.rbegin(); former != former_rows_.rend(); ++former) {
      // The row's key stays where it is, as the cache points into it.
      former->first->state = former->second.state;
      former->first->is_locked = former->second.is_locked;
      former->first->cells = std::move(former->second.cells);
    }
    throw;
  }
}

}  // namespace fanlog
