#pragma once

#include "relay/queue/stream_queue.h"
#include "scheme/frames/seal.h"
#include "sink/limits.h"
#include "sink/target_state.h"

namespace fanlog {

// What apply, loads and audits work on, for one opening of the target. They take turns on the sink's thread.
struct SinkContext {
  TargetState& state;
  StreamQueue& queue;
  Recipient& recipient;
  SinkLimits limits;
  // This is the target's, and may be null.
  TargetObserver* observer = nullptr;
};

}  // namespace fanlog
