#include "origin/status.h"

#include "support/log.h"
#include "support/runtime/pacing.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

// A busy source is always this far ahead for a moment.
constexpr uint64_t kBacklogThatCounts = uint64_t{4} << 20U;

}  // namespace

void OriginStatus::set_capture_trouble(const Error& trouble, bool halts) {
  {
    const std::lock_guard lock(mutex_);
    capturing_ = false;
    has_capture_trouble_ = true;
    relapse_.note_failure(steady_now());
  }
  origin_.troubles().raise(Trouble::of(Activity::Capture, "", trouble, halts ? Severity::Halt : Severity::Error));
  publish(true);
}

bool OriginStatus::has_capture_trouble() const {
  const std::lock_guard lock(mutex_);
  return has_capture_trouble_;
}

void OriginStatus::set_progress(uint64_t read, uint64_t written) {
  const std::lock_guard lock(mutex_);
  if (relapse_.note_progress(read, written, steady_now()) && std::exchange(has_capture_trouble_, false)) {
    origin_.troubles().cure(Activity::Capture);
  }
  capturing_ = true;
  backlog_ = written - std::min(read, written);
}

bool OriginStatus::is_capturing() const {
  const std::lock_guard lock(mutex_);
  return capturing_;
}

void OriginStatus::remember(const std::string& event) {
  log::error("{}", event);
  const std::lock_guard lock(mutex_);
  event_ = event;
  forget_event_at_ = steady_now() + std::chrono::hours(1);
}

void OriginStatus::set_warnings(std::vector<std::string> warnings) {
  const std::lock_guard lock(mutex_);
  // Their figures change all the time, so only a new one is logged.
  if (warnings.size() > warnings_.size()) log::warning("{}", join(warnings, "; "));
  warnings_ = std::move(warnings);
}

void OriginStatus::set_retained_log(const std::optional<RetainedLog>& retained) {
  const std::lock_guard lock(mutex_);
  retained_log_ = retained;
}

void OriginStatus::set_refused_writes(std::map<std::string, uint64_t> counts) {
  {
    const std::lock_guard lock(mutex_);
    refused_writes_ = std::move(counts);
  }
  publish();
}

void OriginStatus::publish(bool urgent) {
  const std::shared_ptr<const StreamScheme> scheme = origin_.live.committed_scheme();
  RoleReport report{.applied_topology = scheme->topology.version};
  if (const std::optional<Frame> newest = origin_.queue.newest(kLiveLane)) {
    const FrameHeader& header = newest->header();
    report.epoch = header.epoch;
    report.position = header.number + 1;
    report.total_bytes = header.total_bytes;
    report.total_changes = header.total_changes;
    report.commit_time = header.commit_time;
  }
  const std::lock_guard lock(mutex_);
  const bool behind = backlog_ >= kBacklogThatCounts;
  quorum_.describe(report);
  report.warnings = warnings_;
  report.writes.refused = refused_writes_;
  if (steady_now() < forget_event_at_) report.warnings.push_back(event_);
  if (capturing_) report.retained_log = retained_log_;
  report.source_backlog_bytes = backlog_;
  if (behind && report.commit_time != 0) report.lag_seconds = seconds_since(report.commit_time);
  if (capturing_ && (!scheme->is_catalog_stale || !scheme->catalog.definitions().empty()))
    report.state = behind || has_capture_trouble_ ? NodeState::CatchingUp : NodeState::Streaming;
  origin_.node.publish(origin_.stream, std::move(report), urgent);
}

}  // namespace fanlog
