#pragma once

#include <deque>

#include "origin/context.h"
#include "support/runtime/clock.h"

namespace fanlog {

// Makes the proofs from which every lag is taken. Capture notes where the source's log ends at a moment, and once the
// live lane has passed that place, all that was committed by that moment is in the lane. Neither step writes anything.
//
// It belongs to one connection of the capture thread, as another may lead to a server with another log.
class FreshnessProver {
 public:
  FreshnessProver(const OriginContext& origin, LiveWriter& live) : origin_(origin), live_(live) {}

  // Every commit that the source had made by `moment` ends at or before `end`.
  void note_log_end(Instant moment, const SourcePosition& end);
  // Proves the newest of those moments that the lane has passed, if all of the lane is synced. Call it after a sync.
  void prove();

 private:
  struct LogEnd {
    Instant moment;
    SourcePosition position;
  };

  const OriginContext& origin_;
  LiveWriter& live_;
  std::deque<LogEnd> awaited_;
};

}  // namespace fanlog
