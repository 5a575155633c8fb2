#pragma once

#include <optional>
#include <vector>

#include "relay/queue/stream_queue.h"
#include "scheme/section.h"

// Looking ahead in a sink's own copy of the live lane.
namespace fanlog {

// Whether the transaction whose first piece is frame `first` was aborted; nothing if its end has not come yet.
std::optional<bool> was_aborted(StreamQueue& queue, FrameNumber first);

// The operator's orders to reload, which must reach a sink also when it is halted before them.
struct ReloadOrders {
  // Where the newest order to reload everything begins.
  std::optional<FrameNumber> whole;
  std::vector<TableId> tables;

  bool empty() const { return !whole && tables.empty(); }
};

// Reads the whole transactions from frame `cursor` on, and moves the cursor past them.
ReloadOrders find_reload_orders(StreamQueue& queue, SinkId sink, FrameNumber& cursor);

}  // namespace fanlog
