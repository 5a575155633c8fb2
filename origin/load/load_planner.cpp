#include "origin/load/load_planner.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace fanlog {
namespace {

constexpr std::chrono::milliseconds kGatherTime{100};

}  // namespace

std::vector<LoadJob> LoadPlanner::plan(const std::vector<NodeReport>& reports, const StreamScheme& scheme,
                                       Instant now) {
  const std::lock_guard lock(mutex_);
  std::map<std::tuple<TableId, std::string, bool>, LoadJob> jobs;
  std::set<uint64_t> still_served;
  for (const NodeReport& report : reports) {
    for (const LoadRequest& request : report.role.load_requests) {
      if (served_.contains(request.attempt)) {
        still_served.insert(request.attempt);
      } else if (report.role.state != NodeState::Unreachable && scheme.catalog.table(request.table) != nullptr &&
                 !scheme.stale.contains(request.table)) {
        LoadJob& job = jobs.try_emplace({request.table, request.resume_token, request.in_one_snapshot},
                                        LoadJob{request.table, request.resume_token, request.in_one_snapshot})
                           .first->second;
        job.audience.push_back(sink_id(report.name));
        job.attempts.push_back(request.attempt);
      }
    }
  }
  served_ = std::move(still_served);
  if (jobs.empty()) gathering_since_.reset();
  if (!jobs.empty() && !gathering_since_) gathering_since_ = now;
  if (!gathering_since_ || now - *gathering_since_ < kGatherTime) return {};

  gathering_since_.reset();
  std::vector<LoadJob> planned;
  for (auto& [key, job] : jobs) {
    std::sort(job.audience.begin(), job.audience.end());
    // A report may name a table twice, and no frame can be written for an audience that repeats a sink.
    job.audience.erase(std::unique(job.audience.begin(), job.audience.end()), job.audience.end());
    served_.insert(job.attempts.begin(), job.attempts.end());
    planned.push_back(std::move(job));
  }
  return planned;
}

void LoadPlanner::give_back(const LoadJob& job) {
  const std::lock_guard lock(mutex_);
  for (const uint64_t attempt : job.attempts) served_.erase(attempt);
}

bool LoadPlanner::is_gathering() const {
  const std::lock_guard lock(mutex_);
  return gathering_since_.has_value();
}

}  // namespace fanlog
