#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>

#include "origin/stream/live_writer.h"

namespace fanlog {

// Work for the capture thread, each to be done when a marker with its id comes back through the source's log. That
// places it after all that the source had committed before. For any thread.
class Markers {
 public:
  // Called between transactions.
  using Action = std::function<void(LiveWriter&)>;

  // Ids are random, as any user of the source may write what looks like a marker.
  uint64_t add(Action action) {
    const uint64_t id = random_id();
    const std::lock_guard lock(mutex_);
    actions_.emplace(id, std::move(action));
    return id;
  }

  // Empty if the id is not waiting.
  Action take(uint64_t id) {
    const std::lock_guard lock(mutex_);
    auto found = actions_.extract(id);
    return found ? std::move(found.mapped()) : Action();
  }

 private:
  std::mutex mutex_;
  std::map<uint64_t, Action> actions_;
};

}  // namespace fanlog
