#pragma once

#include <vector>

#include "relay/control/report.h"
#include "scheme/audit.h"
#include "sink/target_state.h"

// A sink's last few audits. They are noted in its target, so that their findings outlast the process, as the tables
// that they left out of sync do.
namespace fanlog {

// The oldest comes first.
std::vector<AuditOutcome> read_ended_audits(const TargetState& state);
// Adds one in the open transaction, and returns them all.
std::vector<AuditOutcome> note_ended_audit(TargetState& state, AuditOutcome outcome);

// Puts them into the report of a sink that has opened its target, and may halt before its auditor has a turn.
void describe_ended_audits(const TargetState& state, RoleReport& report);
// Withdraws the requests, and the audits that have not ended, from the report of a sink that cannot go on with them.
void keep_only_ended_audits(RoleReport& report);

}  // namespace fanlog
