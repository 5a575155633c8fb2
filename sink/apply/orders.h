#pragma once

#include <optional>
#include <vector>

#include "relay/queue/stream_queue.h"
#include "scheme/frames/seal.h"

namespace fanlog {

// The operator's orders travel in the live lane, behind whatever a halted sink cannot apply. These are the ones that
// offer a way on, so such a sink looks ahead for them.
struct Orders {
  // Where the newest order to reload or adopt everything begins.
  std::optional<FrameNumber> rejoin;
  std::vector<TableId> reloads;
  std::vector<Position> skips;

  bool empty() const { return !rejoin && reloads.empty() && skips.empty(); }
};

// Reads the whole transactions from frame `cursor` on, and moves the cursor past them.
Orders find_orders(StreamQueue& queue, Recipient& recipient, FrameNumber& cursor);

}  // namespace fanlog
