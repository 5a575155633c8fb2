#pragma once

#include <optional>
#include <set>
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

// An order to a halted sink is also announced in a small side lane, which gets through full queues. This reads the
// notices in the lanes that are not `searched` yet, and adds those lanes. A notice of a rejoin has no scheme, and the
// `rejoin` that it gives is no live frame.
Orders find_notices(StreamQueue& queue, Recipient& recipient, std::set<LaneId>& searched);

}  // namespace fanlog
