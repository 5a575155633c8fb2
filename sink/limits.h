#pragma once

#include <chrono>
#include <cstddef>

namespace fanlog {

// The counts that decide when the engine takes another path. The simulator lowers them, so that small tables reach
// those paths too. The size of a batch is the target's to say, in its traits.
struct SinkLimits {
  // This keeps reports coming while a sink runs through frames that hold little for it.
  size_t frames_in_batch = 20'000;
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
