#include "sink/apply/change_batch.h"

#include <algorithm>

#include "sink/apply/parallel_applier.h"
#include "support/error.h"

namespace fanlog {

void require_fit(const RowSection& section, const TableView* view) {
  if (view == nullptr) throw Error("the stream has rows of table {}, which this sink does not keep", section.table);
  if (!std::equal(section.columns.begin(), section.columns.end(), view->cells.begin(), view->cells.end(),
                  [](ColumnId id, const TableView::Kept& cell) { return id == cell.column->id; })) {
    throw Error("the stream's rows of {} have other columns than this sink's rules choose", view->table().name.text());
  }
}

void ChangeBatch::note_commit() {
  const ChangesByTable* gathered = writer_->by_table();
  if (parallel_ != nullptr && gathered != nullptr) parallel_->note_commit(*gathered, bytes());
}

std::vector<TableChanges> ChangeBatch::guarded_changes() {
  std::vector<TableChanges> guarded;
  const ChangesByTable* gathered = writer_->by_table();
  if (gathered == nullptr || state_.writes.log() == nullptr) return guarded;
  for (const auto& [table, changes] : *gathered) {
    if (!changes.empty() && state_.writes.guards(table)) guarded.push_back({state_.scheme.view(table), changes});
  }
  return guarded;
}

void ChangeBatch::commit_by_fast_path() {
  ChangesByTable* gathered = writer_->by_table();
  if (gathered == nullptr || !guarded_changes().empty() || !state_.has_only_progress()) return;
  if (parallel_ != nullptr) parallel_->commit(*gathered, bytes());
  std::vector<TableChanges> tables;
  for (const auto& [table, changes] : *gathered) {
    if (!changes.empty()) tables.push_back({state_.scheme.view(table), changes});
  }
  if (state_.session.try_commit(tables)) gathered->clear();
}

std::map<TableId, Drift> ChangeBatch::write() {
  if (parallel_ != nullptr) parallel_->forget_cuts();
  if (writer_->has_changes()) state_.session.begin();
  const std::vector<TableChanges> guarded = guarded_changes();
  std::map<TableId, Drift> drifts = state_.writes.apply(guarded);
  for (const TableChanges& table : guarded) writer_->by_table()->erase(table.view->id());
  drifts.merge(writer_->write(state_.scheme.tables()));
  return drifts;
}

Drift ChangeBatch::write_one(const TableView& view, const Commit& commit, const Change& change) {
  state_.session.begin();
  if (state_.writes.guards(view.id())) {
    const TableChanges one{&view, {&change, 1}};
    return state_.writes.apply({&one, 1})[view.id()];
  }
  return writer_->write_one(view, state_.session.progress()->position, commit, change);
}

}  // namespace fanlog
