#pragma once

#include <cstdint>

#include "relay/control/report.h"
#include "sink/target_state.h"

// When a sink audits by itself. Intervals go by the wall clock, so that sinks with the same one ask together and share
// one read of the source. Times are seconds since 1970.
namespace fanlog {

int64_t seconds_since_1970();

// Returns true once in each interval of `audit_every` after the first, and records in the target that it has.
bool claim_scheduled_audit(TargetState& state);
// Notes that an audit of every table has ended.
void note_full_audit(TargetState& state, int64_t ended_at);
void describe_schedule(const TargetState& state, RoleReport& report);

}  // namespace fanlog
