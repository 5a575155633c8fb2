#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "origin/stream/stream_scheme.h"
#include "relay/control/report.h"
#include "support/runtime/clock.h"

namespace fanlog {

// One read of one table, for all the sinks that asked for the same rows.
struct LoadJob {
  TableId table = 0;
  std::string resume_token;
  bool in_one_snapshot = false;
  Audience audience;
  std::vector<uint64_t> attempts;
};

// Turns the requests in sinks' reports into jobs, each request once. Any thread may use it.
class LoadPlanner {
 public:
  // The jobs of the next lane. New requests wait a moment, so that sinks which ask together share a read.
  std::vector<LoadJob> plan(const std::vector<NodeReport>& reports, const StreamScheme& scheme, Instant now);
  // The job was not begun, so its requests count as new.
  void give_back(const LoadJob& job);
  bool is_gathering() const;

 private:
  mutable std::mutex mutex_;
  std::set<uint64_t> served_;
  std::optional<Instant> gathering_since_;
};

}  // namespace fanlog
