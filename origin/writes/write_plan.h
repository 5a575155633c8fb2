#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "origin/writes/row_cache.h"

namespace fanlog {

// Turns the changes that were judged into few statements. Changes that run no trigger or cascade leave the same rows in
// any order that the source accepts, so those of one shape are written together, and the updates of a row are merged.
//
// The statements run in rounds. A round deletes children before their parents, and then updates and inserts parents
// before their children. A change that cannot be merged with an earlier one of its row begins the next round.
class WritePlan {
 public:
  struct Write {
    const CachedRow* row = nullptr;
    Operation operation = Operation::Insert;
    // It is empty for a delete. The cells that are not to be set are Unchanged.
    std::vector<Cell> cells;
    // How an update moves the columns that constraints bound. Two updates are merged only if they move the same
    // counters the same way, as the row is then valid between them if it is after them. See `note_trend`.
    std::string trend;
    size_t round = 0;
  };

  // `direction` is '+' or '-' for a counter, and kNoDirection for any other value.
  static constexpr char kNoDirection = '=';
  static void note_trend(std::string& trend, size_t cell, char direction);

  // If it `keeps_order`, nothing is merged, and only successive changes share a statement.
  explicit WritePlan(bool keeps_order) : keeps_order_(keeps_order) {}

  void add(Write write);
  // `undo` takes back all that was added since the last `settle`.
  void settle();
  void undo();

  // Changes that have effects were judged as one statement, and triggers may keep the source from touching their rows.
  void run(WriteSession& session, bool has_effects) const;

 private:
  static constexpr size_t kNoWrite = SIZE_MAX;

  bool merge(size_t earlier, const Write& write);

  const bool keeps_order_;
  std::vector<Write> writes_;
  size_t round_ = 0;
  // It is only looked up, so the order of addresses decides nothing.
  std::unordered_map<const CachedRow*, size_t> last_writes_;

  size_t settled_ = 0;
  std::vector<std::pair<size_t, Write>> before_merges_;
  std::vector<std::pair<const CachedRow*, size_t>> former_last_writes_;
};

}  // namespace fanlog
