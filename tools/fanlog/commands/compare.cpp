#include <map>

#include "tools/fanlog/client/audit_watch.h"
#include "tools/fanlog/commands/commands.h"

namespace fanlog {

int compare_command(const CompareOptions& options) {
  const std::vector<std::string> tables = qualified(options.tables);
  OrderClient orders(options.config, options.timeout);
  std::map<std::string, std::vector<std::string>> sinks_by_origin;
  for (const std::string& sink : orders.choose_sinks_with_rows(options.sinks))
    sinks_by_origin[orders.origin_of(sink)].push_back(sink);

  std::vector<OrderedAudit> audits;
  for (const auto& [origin, sinks] : sinks_by_origin) {
    const ControlRequest request{.kind = ControlRequest::Kind::Compare,
                                 .id = random_id(),
                                 .tables = tables,
                                 .sinks = sinks,
                                 .repair = options.repair};
    const FrameNumber frame = orders.give(origin, request);
    for (const std::string& sink : sinks) audits.push_back({sink, request.id, frame});
  }
  return watch_audits(orders, std::move(audits));
}

}  // namespace fanlog
