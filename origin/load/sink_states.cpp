#include "origin/load/sink_states.h"

#include <algorithm>

#include "support/runtime/pacing.h"

namespace fanlog {

SinkStates read_sink_states(const std::vector<NodeReport>& reports) {
  std::map<std::string_view, const NodeReport*> by_name;
  for (const NodeReport& report : reports) by_name[report.name] = &report;
  SinkStates states;
  for (const NodeReport& report : reports) {
    const RoleReport& role = report.role;
    SinkState& sink = states[sink_id(report.name)];
    sink.is_reachable = role.state != NodeState::Unreachable;
    sink.is_working = role.error.empty() && (role.state == NodeState::Loading || role.state == NodeState::CatchingUp ||
                                             role.state == NodeState::Streaming);
    for (const LoadRequest& request : role.load_requests) sink.attempts.insert(request.attempt);
    for (const LaneProgress& progress : role.lanes) sink.lanes[progress.lane] = progress.applied;
    // While nodes move, their reports may name each other as parents.
    auto above = by_name.find(report.parent);
    for (size_t hops = 0; above != by_name.end() && hops < reports.size(); ++hops) {
      const NodeReport& parent = *above->second;
      if (parent.queue_limit_bytes != 0) {
        sink.smallest_queue = std::min(sink.smallest_queue, parent.queue_limit_bytes);
        sink.has_crowded_queue = sink.has_crowded_queue || parent.queue_bytes > parent.queue_limit_bytes / 4;
      }
      above = by_name.find(parent.parent);
    }
  }
  return states;
}

std::shared_ptr<const SinkStates> SinkWatch::states() {
  const std::lock_guard lock(mutex_);
  // Each hundred nodes add a few milliseconds, which bounds the share of time that this takes.
  const auto lifetime = std::chrono::milliseconds(5 + (states_ ? states_->size() / 20 : 0));
  if (!states_ || steady_now() >= read_at_ + lifetime) {
    states_ = std::make_shared<const SinkStates>(read_sink_states(origin_.node.reports(origin_.stream)));
    read_at_ = steady_now();
  }
  return states_;
}

Routing::Views SinkWatch::flowing_views(TableId table, const Audience& sinks) {
  const std::lock_guard lock(mutex_);
  if (auto newest = origin_.live.committed_scheme(); newest != scheme_) routing_.update(*(scheme_ = newest));
  return routing_.flowing_views(table, sinks);
}

}  // namespace fanlog
