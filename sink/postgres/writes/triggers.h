#pragma once

#include <set>
#include <string>

#include "sink/postgres/writes/trigger_plan.h"

namespace fanlog::pg {

// Gives the target just the sink's triggers and functions that `plan` has, in the caller's transaction. Those that are
// right already are left alone, so their tables are not locked. Returns the oids of the tables that got a trigger.
std::set<int64_t> install_triggers(Connection& connection, const std::string& sink, const TriggerPlan& plan);

// Returns a text that changes when somebody drops or disables one of the sink's triggers.
std::string fingerprint_triggers(Connection& connection, const std::string& sink);

}  // namespace fanlog::pg
