#pragma once

#include "sink/target/target.h"
#include "tests/simulation/engines/flaw.h"
#include "tests/simulation/engines/target_database.h"

namespace fanlog::test {

// The record in which a sink notes its position.
inline const std::string kPositionRecord = "progress";

// What the target says when it refuses a change.
constexpr std::string_view kRefusalOfAChange = "a trigger objects";

// What all connections to one fake target use. It outlives the sink's processes.
struct TargetAccess {
  TargetDatabase& database;
  Scheduler& scheduler;
  Dice& dice;
  Trace& trace;
  Flaw flaw = Flaw::None;
  size_t batch_bytes = 0;
  // Whether it offers side transactions and side loads.
  bool has_sides = false;
  // The rows that the table should have now. Only Flaw::BlindAudit asks.
  std::function<Rows(TableId)> expected_rows;
};

// A database target that also checks how the sink calls it, and that no change meets a row that is missing or in its
// way.
std::unique_ptr<Target> open_fake_target(const TargetAccess& access, const TargetOptions& options);

}  // namespace fanlog::test
