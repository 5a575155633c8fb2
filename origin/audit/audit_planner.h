#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "relay/control/report.h"
#include "scheme/audit.h"
#include "support/runtime/clock.h"

namespace fanlog {

// One read of one table, for all the sinks that audit it.
struct AuditJob {
  TableId table = 0;
  // All requests of one job have the same count of ranges.
  uint32_t range_count = 0;
  std::map<SinkId, AuditRequest> requests;
};

// Whether a sink that can be reached asks for an audit.
bool wants_audit(const std::vector<NodeReport>& reports);

// Turns the audit requests in sinks' reports into jobs, each request once. Any thread may use it.
class AuditPlanner {
 public:
  // Returns the jobs that can start. New requests wait a moment, and longer if other sinks have not yet reached the
  // audit order, so that all sinks share one read.
  std::vector<AuditJob> plan(const std::vector<NodeReport>& reports, Instant now);
  // The job was not finished, so its requests count as new.
  void give_back(const AuditJob& job);

 private:
  std::mutex mutex_;
  std::set<uint64_t> served_;
  std::optional<Instant> gathering_since_;
};

}  // namespace fanlog
