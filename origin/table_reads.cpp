#include "origin/table_reads.h"

#include <algorithm>

#include "origin/audit/audit_job.h"
#include "origin/follow/followed_reads.h"
#include "origin/load/load_job.h"
#include "relay/queue/notice_lane.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {

void TableReads::start_load(const std::vector<NodeReport>& reports, const StreamScheme& scheme,
                            const SourceWatch& watch) {
  forget_finished(loads_);
  index_builder_.step(watch);
  cascade_builder_.step(scheme);
  std::vector<NodeReport> without_waiting;
  const std::shared_ptr<const FollowState> follow = origin_.live.follow().state();
  if (!follow->waiting.empty()) withhold_waiting_loads(*follow, without_waiting = reports);
  const std::vector<NodeReport>& asking = follow->waiting.empty() ? reports : without_waiting;
  const Instant now = steady_now();
  const bool has_newcomer = load_context_.turns.has_newcomer();
  std::vector<LoadJob> jobs = load_context_.planner.plan(asking, scheme, now, [&](const Table& table) {
    return !has_newcomer && !watch.withholds(table) && load_context_.failures.allows_try(table.id, now);
  });
  load_context_.failures.forget_unwanted(load_context_.planner.wanted_tables(), now);
  load_context_.parked.drop_obsolete(reports, scheme);
  if (jobs.empty()) return;
  start(loads_, [this, lane = new_lane(), planned = std::move(jobs)] {
    run_load(load_context_, source_, lane, planned, stop_);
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
  forget_finished(audits_);
  if (audits_.size() >= origin_.limits.audits_at_once) return;
  std::vector<AuditJob> jobs = audit_planner_.plan(reports, steady_now());
  if (jobs.empty()) return;
  start(audits_, [this, planned = std::move(jobs)] { run_audit(origin_, source_, audit_planner_, planned, stop_); });
}

void TableReads::forget_finished(std::list<Read>& reads) {
  reads.remove_if([](const Read& read) { return read.is_done.load(); });
}

void TableReads::start(std::list<Read>& reads, const std::function<void()>& work) {
  Read& read = reads.emplace_back();
  read.thread = Thread([&read, work](const std::stop_token&) {
    log::or_die(work);
    read.is_done = true;
  });
}

}  // namespace fanlog
