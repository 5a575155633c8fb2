#pragma once

#include <stop_token>
#include <vector>

#include "origin/load/load_context.h"
#include "origin/source.h"

namespace fanlog {

// Reads the jobs' tables into a new load lane, and ends the lane whatever happens. Sinks ask again for what it lacks.
// The jobs that were not begun go back to the planner.
void run_load(LoadContext& context, Source& source, LaneId lane, const std::vector<LoadJob>& jobs,
              const std::stop_token& stop);

// Ends the lanes that the origin's last run left unfinished.
void end_unfinished_load_lanes(const OriginContext& origin);

}  // namespace fanlog
