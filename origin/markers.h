#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "support/tagged.h"

// An order, a join or an audit must enter the stream after all that the source had committed when it was asked for, but
// capture may be far behind the source. So the asking thread writes a marker into the source's log, and the capture
// thread does the work when it reads that marker.
namespace fanlog {

class LiveWriter;

// It is never 0.
using MarkerId = Tagged<struct MarkerTag>;

class MarkerWriter {
 public:
  virtual ~MarkerWriter() = default;

  // Has capture reach the marker after every commit that the source has made so far. Those commits are durable by the
  // time it does.
  virtual void write_marker(MarkerId id) = 0;
};

// Tells whether a marker's action has yet to end, so that its work is not ordered twice.
class PendingMarker {
 public:
  bool is_under_way() const { return is_done_ && !*is_done_; }

 private:
  friend class Markers;

  // Null if nothing was ordered.
  std::shared_ptr<std::atomic<bool>> is_done_;
};

// The actions that wait for their markers. Any thread may use it.
class Markers {
 public:
  // The capture thread calls it between two transactions.
  using Action = std::function<void(LiveWriter&)>;

  // If this throws, the action is dropped.
  PendingMarker order(MarkerWriter& source, Action action);
  // Runs the marker's action. It ignores an id that is not waiting, such as one from the origin's last run.
  void reach(MarkerId id, LiveWriter& live);

 private:
  Action take(MarkerId id);

  std::mutex mutex_;
  std::map<MarkerId, Action> actions_;
};

}  // namespace fanlog
