#pragma once

#include <stop_token>
#include <vector>

#include "origin/postgres/shared.h"

namespace fanlog {

// For each job, puts a point into the live lane, reads the table under one snapshot, and puts the result there too.
void run_audit(OriginShared& shared, const std::vector<AuditJob>& jobs, const std::stop_token& stop);

}  // namespace fanlog
