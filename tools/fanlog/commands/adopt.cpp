#include "tools/fanlog/client/audit_watch.h"
#include "tools/fanlog/commands/commands.h"

namespace fanlog {

int adopt_command(const AdoptOptions& options) {
  OrderClient orders(options.config, options.timeout);
  std::vector<OrderedAudit> audits;
  for (const std::string& sink : orders.choose_sinks_with_rows(options.sinks)) {
    const ControlRequest request{.kind = ControlRequest::Kind::Adopt, .id = random_id(), .sink = sink};
    orders.await_sink(sink);
    orders.await_present_stream(sink);
    audits.push_back({sink, request.id, orders.give(orders.origin_of(sink), request)});
  }
  return watch_audits(orders, std::move(audits));
}

}  // namespace fanlog
