#include "origin/table_reads.h"

#include <algorithm>

#include "origin/audit/audit_job.h"
#include "origin/load/load_job.h"
#include "relay/queue/notice_lane.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {

void TableReads::start_load(const std::vector<NodeReport>& reports, const StreamScheme& scheme,
                            const SourceWatch& watch) {
  if (count_running(loads_) >= origin_.limits.loads_at_once) return;
  std::vector<LoadJob> jobs = load_planner_.plan(reports, scheme, steady_now());
  std::erase_if(jobs, [&](const LoadJob& job) {
    const bool waits = watch.withholds(*scheme.catalog.table(job.table));
    if (waits) load_planner_.give_back(job);
    return waits;
  });
  if (jobs.empty()) return;
  start(loads_, [this, lane = new_lane(), planned = std::move(jobs)] {
    run_load(origin_, source_, load_planner_, lane, planned, stop_);
  });
}

// Nodes remember the lanes that they have finished, so an id must be new even after a restart with an empty queue.
LaneId TableReads::new_lane() {
  const std::vector<LaneId> lanes = origin_.queue.side_lanes();
  last_lane_ =
      std::max({last_lane_ + 1, LaneId(microseconds_since_1970()), lanes.empty() ? LaneId() : lanes.back() + 1});
  return last_lane_;
}

LaneId TableReads::new_notice_lane() { return last_lane_ = notice_lane_from(new_lane()); }

void TableReads::start_audit(const std::vector<NodeReport>& reports) {
  if (count_running(audits_) >= origin_.limits.audits_at_once) return;
  std::vector<AuditJob> jobs = audit_planner_.plan(reports, steady_now());
  if (jobs.empty()) return;
  start(audits_, [this, planned = std::move(jobs)] { run_audit(origin_, source_, audit_planner_, planned, stop_); });
}

size_t TableReads::count_running(std::list<Read>& reads) {
  reads.remove_if([](const Read& read) { return read.is_done.load(); });
  return reads.size();
}

void TableReads::start(std::list<Read>& reads, const std::function<void()>& work) {
  Read& read = reads.emplace_back();
  read.thread = Thread([&read, work](const std::stop_token&) {
    log::or_die(work);
    read.is_done = true;
  });
}

}  // namespace fanlog
