#pragma once

#include "origin/context.h"
#include "origin/load/load_failures.h"
#include "origin/load/load_planner.h"
#include "origin/load/parked_reads.h"
#include "origin/load/read_turns.h"
#include "origin/load/sink_states.h"

namespace fanlog {

// What all loads of an origin share.
struct LoadContext {
  explicit LoadContext(const OriginContext& origin_context)
      : origin(origin_context),
        planner(origin.limits.loads_at_once),
        turns(origin.limits.loads_at_once),
        sinks(origin),
        failures(origin.queue.signals().troubles()) {}

  const OriginContext& origin;
  LoadPlanner planner;
  ReadTurns turns;
  SinkWatch sinks;
  LoadFailures failures;
  ParkedReads parked;
};

}  // namespace fanlog
