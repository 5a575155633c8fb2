#pragma once

#include <set>
#include <string>

#include "sink/writes/row_placer.h"

namespace fanlog {

// A row that applications write without a pause is always pending, and would never show anybody else's changes. So now
// and then it gets the source's version with the pending changes on top. The table must not be loading.
//
// That is right only just after a receipt, when the source's version is known to have none of those changes yet.
class RowMerger {
 public:
  // It locks the rows that are pending and aside.
  RowMerger(TargetSession& session, HeldRows& held, HeldTable& table);

  const TableView& view() const { return table_.view(); }
  // Returns false if a row hides a change of the source's that no refusal will bring to light.
  bool merge();
  // For a target that becomes the source. It logs the versions that give way, as nothing else will have them.
  void merge_for_good();

 private:
  HeldRows& held_;
  HeldTable& table_;
  RowPlacer placer_;
  std::set<std::string> keys_;
};

}  // namespace fanlog
