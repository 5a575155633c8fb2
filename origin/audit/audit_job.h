#pragma once

#include <stop_token>
#include <vector>

#include "origin/audit/audit_planner.h"
#include "origin/source.h"

namespace fanlog {

// For each job, puts a point into the live lane, reads the table under one snapshot, and puts the result there too. The
// requests that it could not answer go back to `planner`.
void run_audit(const OriginContext& origin, Source& source, AuditPlanner& planner, std::vector<AuditJob> jobs,
               const std::stop_token& stop);

}  // namespace fanlog
