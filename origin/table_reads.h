#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <stop_token>
#include <vector>

#include "origin/audit/audit_planner.h"
#include "origin/cascade/cascade_builder.h"
#include "origin/follow/index_builder.h"
#include "origin/load/load_context.h"
#include "origin/source.h"
#include "support/runtime/threads.h"

namespace fanlog {

// Starts the loads and audits that sinks ask for, each on a thread of its own. Only a few read the source at once. It
// belongs to the coordinator thread. Destroying it waits for them all, so `stop` must have been requested.
class TableReads {
 public:
  TableReads(const OriginContext& origin, Source& source, std::stop_token stop)
      : origin_(origin),
        source_(source),
        stop_(std::move(stop)),
        load_context_(origin),
        index_builder_(origin, source, stop_),
        cascade_builder_(origin, source, stop_) {}

  void start_load(const std::vector<NodeReport>& reports, const StreamScheme& scheme, const SourceWatch& watch);
  void start_audit(const std::vector<NodeReport>& reports);
  // Whether a load will start in a moment, once other sinks have had time to ask for the same tables.
  bool is_gathering() const { return load_context_.planner.is_gathering(); }
  // The id for the side lane of a notice, which no load will use.
  LaneId new_notice_lane();

 private:
  LaneId new_lane();
  struct Read {
    std::atomic<bool> is_done = false;
    Thread thread;
  };

  static void forget_finished(std::list<Read>& reads);
  static void start(std::list<Read>& reads, const std::function<void()>& work);

  const OriginContext& origin_;
  Source& source_;
  const std::stop_token stop_;
  LoadContext load_context_;
  AuditPlanner audit_planner_;
  LaneId last_lane_ = 0;
  // These come last, so that their threads end before what they use.
  IndexBuilder index_builder_;
  CascadeBuilder cascade_builder_;
  std::list<Read> loads_;
  std::list<Read> audits_;
};

}  // namespace fanlog
