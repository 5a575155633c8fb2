#include "origin/audit/audit_planner.h"

#include <algorithm>
#include <bit>
#include <map>

#include "support/error.h"

namespace fanlog {
namespace {

constexpr std::chrono::milliseconds kGatherTime{400};
constexpr std::chrono::seconds kPatienceWithSinks{10};

AuditReport audit_of(const NodeReport& report) {
  try {
    return decode_audit_report(report.role.audit);
  } catch (const Error&) {
    // One sink's malformed report must not stop the audits of the others.
    return {};
  }
}

bool is_applying(const RoleReport& role) {
  return role.error.empty() && role.state != NodeState::Unreachable && role.state != NodeState::Starting;
}

}  // namespace

bool wants_audit(const std::vector<NodeReport>& reports) {
  return std::any_of(reports.begin(), reports.end(), [](const NodeReport& report) {
    return report.role.state != NodeState::Unreachable && !audit_of(report).requests.empty();
  });
}

std::vector<AuditJob> AuditPlanner::plan(const std::vector<NodeReport>& reports, Instant now) {
  const std::lock_guard lock(mutex_);
  std::map<std::pair<TableId, uint32_t>, AuditJob> jobs;
  std::set<uint64_t> still_served;
  FrameNumber ordered_at = 0;
  for (const NodeReport& report : reports) {
    const AuditReport audit = audit_of(report);
    for (const AuditRequest& request : audit.requests) {
      if (served_.contains(request.attempt)) {
        still_served.insert(request.attempt);
      } else if (report.role.state != NodeState::Unreachable && std::popcount(request.range_count) <= 1) {
        AuditJob& job =
            jobs.try_emplace({request.table, request.range_count}, AuditJob{request.table, request.range_count})
                .first->second;
        job.requests[sink_id(report.name)] = request;
        ordered_at = std::max(ordered_at, audit.ordered_at);
      }
    }
  }
  served_ = std::move(still_served);
  if (jobs.empty()) gathering_since_.reset();
  if (!jobs.empty() && !gathering_since_) gathering_since_ = now;
  const bool some_are_behind = std::any_of(reports.begin(), reports.end(), [&](const NodeReport& report) {
    return is_applying(report.role) && report.role.position < ordered_at;
  });
  if (!gathering_since_ || now - *gathering_since_ < (some_are_behind ? kPatienceWithSinks : kGatherTime)) return {};

  gathering_since_.reset();
  std::vector<AuditJob> planned;
  for (auto& [key, job] : jobs) {
    for (const auto& [sink, request] : job.requests) served_.insert(request.attempt);
    planned.push_back(std::move(job));
  }
  return planned;
}

void AuditPlanner::give_back(const AuditJob& job) {
  const std::lock_guard lock(mutex_);
  for (const auto& [sink, request] : job.requests) served_.erase(request.attempt);
}

}  // namespace fanlog
