#include "tools/fanlog/status/lag.h"

#include <algorithm>

#include "scheme/frames/epoch.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

void measure_receiving(StatusRow& row, const NodeReport& origin, const StatusRow* above) {
  const NodeReport& node = *row.report;
  const double age_of_report = row.state == NodeState::Unreachable ? 0 : node.silent_seconds;
  const double on_links = std::max(0.0, commit_gap(node, origin) - age_of_report);
  row.receive_lag_seconds = origin.role.lag_seconds + on_links;
  if (row.state != NodeState::Unreachable && above != nullptr && above->receive_lag_seconds) {
    row.link_lag_seconds = std::max(0.0, *row.receive_lag_seconds - *above->receive_lag_seconds);
  }
}

// A sink that works knows the age of its batch, which includes the way down. One that is stuck or halted says nothing
// new, but its queue knows how long the next frame has waited.
double apply_lag(const NodeReport& sink, double receive_lag) {
  if (sink.role.position >= sink.received) return 0;
  return std::max(sink.waiting_seconds, sink.role.lag_seconds - receive_lag);
}

std::optional<Bottleneck> bottleneck_of(const StatusRow& row) {
  if (row.state == NodeState::Unreachable) return std::nullopt;
  Bottleneck found{Stage::Capture, row.role == Role::Origin ? *row.lag_seconds : 0};
  // The link is not blamed if the queue is nearly full, because it is then the queue that slows the link.
  const uint64_t limit = row.report->queue_limit_bytes;
  const bool has_room = limit == 0 || row.report->queue_bytes < limit - limit / 10;
  if (has_room && row.link_lag_seconds > found.seconds) found = {Stage::Link, *row.link_lag_seconds};
  const double unintended = row.apply_lag_seconds.value_or(0) - static_cast<double>(row.delay.count());
  if (row.state != NodeState::Paused && unintended > found.seconds) found = {Stage::Apply, unintended};
  return found.seconds > kFarBehindSeconds ? std::optional(found) : std::nullopt;
}

}  // namespace

double commit_gap(const NodeReport& node, const NodeReport& origin) {
  const int64_t own = node.received_commit_time;
  const int64_t newest = origin.role.commit_time;
  if (node.received >= origin.role.position || own == 0 || own >= newest) return 0;
  // The second term is the age of the origin's newest commit. Without it, the lag would not grow while one large
  // transaction crosses a slow link.
  return std::max((static_cast<double>(newest) - static_cast<double>(own)) / 1e6,
                  seconds_since(newest) - origin.role.lag_seconds);
}

void measure(StatusRow& row, const NodeReport* origin, const StatusRow* above) {
  const NodeReport& node = *row.report;
  if (row.role == Role::Origin) {
    row.lag_seconds = row.receive_lag_seconds = node.role.lag_seconds;
    row.backlog_bytes = node.role.source_backlog_bytes;
  } else {
    if (origin != nullptr && is_same_stream(origin->role.epoch, node.received_epoch))
      measure_receiving(row, *origin, above);
    if (row.role == Role::Sink && row.state != NodeState::Unreachable && node.role.epoch != 0) {
      row.apply_lag_seconds = apply_lag(node, row.receive_lag_seconds.value_or(0));
    }
    if (origin != nullptr && is_same_stream(origin->role.epoch, node.role.epoch)) {
      row.lag_seconds = row.receive_lag_seconds.value_or(0) + row.apply_lag_seconds.value_or(0);
      row.backlog_bytes = origin->role.total_bytes - std::min(origin->role.total_bytes, node.role.total_bytes);
    }
  }
  row.bottleneck = bottleneck_of(row);
}

}  // namespace fanlog
