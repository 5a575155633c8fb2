#pragma once

#include <stop_token>
#include <vector>

#include "origin/postgres/shared.h"

namespace fanlog {

// Reads the jobs' tables into a new lane, and ends the lane whatever happens. Sinks ask again for what it lacks.
void run_load(OriginShared& shared, LaneId lane, std::vector<LoadJob> jobs, const std::stop_token& stop);

// Ends the lanes that the origin's last run left unfinished.
void end_unfinished_lanes(OriginShared& shared);

}  // namespace fanlog
