#pragma once

#include <map>
#include <set>

#include "sink/state/target_session.h"
#include "support/runtime/clock.h"

namespace fanlog {

// The tables that are loading, and how far each has come.
class LoadLedger {
 public:
  explicit LoadLedger(TargetSession& session) : session_(session) {}

  void read(const TargetRecords& records);
  // Writes the loads that have changed. A new one is dated to the session's progress.
  void save();

  const std::map<TableId, TableLoad>& all() const { return loads_; }
  bool empty() const { return loads_.empty(); }
  bool contains(TableId table) const { return loads_.contains(table); }
  const TableLoad& at(TableId table) const { return loads_.at(table); }

  // Gives the load for a change, which the next commit saves.
  TableLoad& edit(TableId table);
  // Forgets the rows that came so far, if any, and asks for all.
  void restart(TableId table, bool in_one_snapshot = false);
  // The same, because the source has rewritten or altered the table.
  void restart_after_ddl(TableId table);
  void drop(TableId table);
  // Has every load join the group of those that begin with the next commit.
  void dissolve_groups();
  // Commits a side connection's rows, between the session's transactions. `load` is the table's with those rows.
  void commit_with(SideLoad& side, TableId table, const TableLoad& load);

 private:
  TargetSession& session_;
  std::map<TableId, TableLoad> loads_;
  std::set<TableId> changed_;
  std::map<TableId, Instant> set_back_at_;
};

}  // namespace fanlog
