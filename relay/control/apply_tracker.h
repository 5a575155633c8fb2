#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "relay/control/apply_activity.h"
#include "support/runtime/clock.h"

namespace fanlog {

// What a sink's apply thread is doing, and where its time has gone. That thread writes here before each call to its
// target, and the links' thread reads, so a report is current even while apply is blocked inside a statement.
class ApplyTracker {
 public:
  // Steps do not nest. `step` must be a literal, and `table` may be empty.
  void begin_step(std::string_view step, std::string_view table);
  // The step's time is shared among the tables of its changes, in proportion.
  void count(std::string_view table, uint64_t changes);
  void end_step();

  // The wait belongs to the present step, or between steps to the one in which it was last seen. `table` is shown if
  // that step has none. Returns how long the wait has lasted since `clear_lock_wait`.
  Instant::duration set_lock_wait(LockWait wait, std::string_view table);
  void clear_lock_wait();

  ApplyActivity activity();

 private:
  struct Step {
    std::string_view name;
    std::string table;
    Instant since;
  };

  struct Tally {
    // Its two averages are as of `updated_at`.
    TableWork work;
    Instant updated_at;
  };

  std::vector<TableWork> busiest_tables(Instant now);

  std::mutex mutex_;
  // It has no name between steps.
  Step step_;
  std::vector<std::pair<Tally*, uint64_t>> counted_;
  std::map<std::string, Tally, std::less<>> tables_;
  std::optional<LockWait> lock_wait_;
  Step waiting_step_;
};

}  // namespace fanlog
