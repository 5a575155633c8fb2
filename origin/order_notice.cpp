#include "origin/order_notice.h"

#include <algorithm>

#include "origin/requests.h"
#include "origin/stream/frame_output.h"
#include "support/log.h"

namespace fanlog {

bool needs_notice(const OriginContext& origin, const ControlRequest& request) {
  using Kind = ControlRequest::Kind;
  if (request.kind != Kind::Skip && request.kind != Kind::Reload && request.kind != Kind::Adopt) return false;
  const std::vector<NodeReport> reports = origin.node.reports(origin.stream);
  return std::any_of(reports.begin(), reports.end(), [&](const NodeReport& report) {
    return report.name == request.sink && report.role.state == NodeState::Halted;
  });
}

void send_notice(const OriginContext& origin, const ControlRequest& request, LaneId lane) try {
  Order order = order_for(request, origin.stream, *origin.live.committed_scheme());
  // A scheme holds only at its place in the live lane. The notice just says that one is coming.
  if (std::holds_alternative<FullScheme>(order.event)) order.event = FullScheme{.is_reload = true};
  LaneWriter writer({.epoch = origin.epoch(), .lane = lane, .addressees = order.audience},
                    queue_output(origin.node, origin.stream));
  writer.begin({});
  writer.put_event(order.event, order.audience);
  writer.commit({});
  writer.end_lane();
} catch (const UsageError& refusal) {
  log::debug("no notice of an order is sent: {}", refusal.what());
}

}  // namespace fanlog
