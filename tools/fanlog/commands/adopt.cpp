#include "tools/fanlog/client/audit_watch.h"
#include "tools/fanlog/commands/commands.h"

namespace fanlog {

int adopt_command(const AdoptOptions& options) {
  OrderClient desk(options.config, options.timeout);
  std::vector<OrderedAudit> audits;
  for (const std::string& sink : desk.choose_sinks_with_rows(options.sinks)) {
    const ControlRequest request{.kind = ControlRequest::Kind::Adopt, .id = random_id(), .sink = sink};
    desk.await_sink(sink);
    desk.await_present_stream(sink);
    audits.push_back({sink, request.id, desk.give(desk.origin_of(sink), request)});
  }
  return watch_audits(desk, std::move(audits));
}

}  // namespace fanlog
