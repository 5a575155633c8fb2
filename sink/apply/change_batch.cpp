#include "sink/apply/change_batch.h"

#include <algorithm>

#include "support/error.h"

namespace fanlog {
namespace {

constexpr size_t kFullBatchBytes = size_t{48} << 20U;

}  // namespace

void require_fit(const RowSection& section, const TableView* view) {
  if (view == nullptr) throw Error("the stream has rows of table {}, which this sink does not keep", section.table);
  if (!std::equal(section.columns.begin(), section.columns.end(), view->cells.begin(), view->cells.end(),
                  [](ColumnId id, const TableView::Kept& cell) { return id == cell.column->id; })) {
    throw Error("the stream's rows of {} have other columns than this sink's rules choose", view->table().name.text());
  }
}

void ChangeBatch::add(RowSection section, const Snapshot& known) {
  std::vector<Change>& gathered = changes_[section.table];
  for (const RowSection::Transaction& transaction : section.transactions) {
    if (known.saw(transaction.commit.transaction)) continue;
    const std::span<const Change> changes = section.changes_of(transaction);
    gathered.insert(gathered.end(), changes.begin(), changes.end());
  }
  bytes_ += section.bytes->size() + section.changes.size() * sizeof(Change);
  storage_.push_back(std::move(section.bytes));
}

bool ChangeBatch::is_full() const { return bytes_ >= kFullBatchBytes; }

std::map<TableId, Drift> ChangeBatch::apply(TargetState& target_state) {
  std::map<TableId, Drift> drifts;
  for (const auto& [table, changes] : changes_) {
    if (changes.empty()) continue;
    const Drift drift = target_state.target().apply(*target_state.view(table), changes);
    if (drift.total() > 0) drifts[table] = drift;
  }
  *this = {};
  return drifts;
}

}  // namespace fanlog
