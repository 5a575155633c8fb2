#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "sink/postgres/write/layout.h"

// Locks the rows that the sink is about to write against the applications.
//
// A batch has the rows of many transactions, so on a busy copy it would often deadlock with one that runs there, and
// PostgreSQL might choose the application as the victim. So all locks of a batch are taken together, in tries that are
// far shorter than `deadlock_timeout`. A try that fails gives all of them back. The table at which it failed goes first
// from then on, which soon finds the order that the applications keep. If they keep none among the rows of one table,
// that table is locked whole.
namespace fanlog::pg {

class RowLocks {
 public:
  // `session` must outlive this object. `guard_rows` does what that of LockWatch does.
  RowLocks(Session& session, std::function<std::string()> guard_rows)
      : session_(session), guard_rows_(std::move(guard_rows)) {}

  // These two only note the wish. A table's name is quoted, and one that does not exist is passed over.
  void want_rows(const Layout& layout, std::span<const Row> keys);
  void want_table(const std::string& table);

  // Takes the locks that are wanted. The transaction's later waits are guarded, as it now keeps applications waiting.
  void acquire();

 private:
  struct Wanted {
    bool is_whole = false;
    Planner planner = Planner::ByIndex;
    std::string query;
    std::vector<Parameters> keys;
  };

  Wanted& wanted_of(const std::string& table);
  void forget_missing_tables();
  bool try_briefly(std::set<std::string>& escalated);
  void lock(const std::string& table, bool whole);

  Session& session_;
  std::function<std::string()> guard_rows_;
  std::map<std::string, Wanted> wanted_;
  // Every table that was ever wanted, in the order in which they are locked.
  std::vector<std::string> order_;
};

}  // namespace fanlog::pg
