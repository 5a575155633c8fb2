#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "relay/control/trouble.h"
#include "scheme/ids.h"

namespace fanlog {

// Remembers the loads that fail, so that each is tried ever more rarely and stays in status until it has come further
// than before. A single failure is only logged, since DDL on a loading table causes one. Any thread may use it.
class LoadFailures {
 public:
  // Stands for all tables, when a load cannot connect to the source.
  static constexpr TableId kEveryTable = 0;

  explicit LoadFailures(Troubles& troubles) : troubles_(troubles) {}

  // The read of the table failed after `rows` rows.
  void note_failure(TableId table, const Trouble& trouble, uint64_t rows, Instant now);
  void note_progress(TableId table, uint64_t rows);
  void note_success(TableId table) { note_progress(table, UINT64_MAX); }

  bool allows_try(TableId table, Instant now) const;
  // Forgets the failures of the tables that no sink has wanted for a while.
  void forget_unwanted(const std::set<TableId>& wanted, Instant now);

 private:
  struct Failure {
    std::string subject;
    uint64_t rows = 0;
    std::chrono::milliseconds pause{};
    Instant next_try;
    Instant wanted_at;
  };

  Troubles& troubles_;
  mutable std::mutex mutex_;
  std::map<TableId, Failure> failures_;
};

}  // namespace fanlog
