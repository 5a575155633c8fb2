#pragma once

#include <map>
#include <span>
#include <vector>

#include "scheme/frames/section.h"
#include "sink/target_state.h"

namespace fanlog {

// Throws an Error unless the section's rows have the view's cells.
void require_fit(const RowSection& section, const TableView* view);

// Changes of many frames, gathered by table. Triggers and foreign keys are quiet on a target, so the order between
// tables does not matter within one transaction.
class ChangeBatch {
 public:
  void add(RowSection section) { add(std::move(section), Snapshot()); }
  // Leaves out the transactions that `known` saw.
  void add(RowSection section, const Snapshot& known);

  bool is_full() const;

  // Applies and forgets the changes. Returns the tables whose rows disagreed with them.
  std::map<TableId, Drift> apply(TargetState& target_state);

 private:
  std::map<TableId, std::vector<Change>> changes_;
  std::vector<std::unique_ptr<const std::string>> storage_;
  size_t bytes_ = 0;
};

}  // namespace fanlog
