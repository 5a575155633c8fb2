#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "sink/context.h"
#include "sink/load/step_rows.h"

namespace fanlog {

// Takes the middle steps of loads into the target, several batches at once where the target allows that. Batches commit
// in their order, each with its table's record, so a crash leaves what a single connection would have left.
class LoadPipeline {
 public:
  explicit LoadPipeline(const SinkContext& context)
      : state_(context.state), steps_in_batch_(context.limits.load_steps_in_batch) {}

  // The table's load as it will be when all that was added is in. Null if it is not loading.
  const TableLoad* load_of(TableId table) const;
  // `after` is the table's load with these rows.
  void add(TableId table, const TableLoad& after, StepRows rows);
  // Commits all that was added. Only then may the target state be used again.
  void settle();

 private:
  struct Batch {
    TableId table = 0;
    TableLoad after;
    size_t steps = 0;
    StepRows rows;
    // This comes last, so that it is destroyed before the rows that it reads.
    std::unique_ptr<SideLoad> side;
  };

  void start(bool on_side);
  void finish_oldest();

  TargetState& state_;
  size_t steps_in_batch_;
  std::optional<Batch> gathering_;
  std::deque<Batch> started_;
};

}  // namespace fanlog
