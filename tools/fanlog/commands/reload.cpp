#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/client/order_client.h"
#include "tools/fanlog/commands/commands.h"

namespace fanlog {

int reload_command(const ReloadOptions& options) {
  const std::vector<std::string> tables = qualified(options.tables);
  OrderClient orders(options.config, options.timeout);
  for (const std::string& sink : orders.choose_sinks(options.sinks)) {
    orders.await_present_stream(sink);
    orders.give(orders.origin_of(sink),
                {.kind = ControlRequest::Kind::Reload, .id = random_id(), .sink = sink, .tables = tables});
    say("{0} loads {1} again. `fanlog wait {0}` returns when it is done.", sink,
        tables.empty() ? "every table" : join(options.tables, ", "));
  }
  return 0;
}

}  // namespace fanlog
