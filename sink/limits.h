#pragma once

#include <chrono>
#include <cstddef>

namespace fanlog {

// The counts that decide when the engine takes another path. The simulator lowers them, so that small tables reach
// those paths too. The size of a batch is the target's to say, in its traits.
struct SinkLimits {
  // This keeps reports coming while a sink runs through frames that hold little for it.
  size_t frames_in_batch = 20'000;
  // Over how many connections a backlog is applied, unless the topology says so.
  size_t apply_connections = 1;
  // A batch is cut into slices of at least this size for them. Smaller ones cost more round trips and commits, and
  // larger ones have more keys in common.
  size_t slice_bytes = size_t{1} << 20U;
  // A batch stays whole if its slices would be more than so many times its own work.
  double most_slicing_cost = 1.4;
  // A transaction in pieces is batched with others up to this size, so that it can be a slice.
  size_t batched_transaction_bytes = size_t{8} << 20U;
  // While a batch of a slice or more is written, frames of up to this size are decoded for the next.
  size_t read_ahead_bytes = size_t{24} << 20U;
  // The most load steps in one turn. A step is under a megabyte, so live changes wait for only a fraction of a second.
  size_t load_steps_in_turn = 32;
  // So many steps of a load are committed together.
  size_t load_steps_in_batch = 4;
  // If more ranges of a table differ, an audit does not ask for their rows.
  size_t audit_ranges_asked = size_t{1} << 15U;
  // How long loads may bring no rows while the changes that wait for them fill the queue.
  std::chrono::seconds patience_with_rows{30};
};

}  // namespace fanlog
