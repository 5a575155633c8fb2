#include <csignal>

#include "support/error.h"
#include "support/log.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/monitor/gate.h"
#include "tools/fanlog/monitor/site.h"
#include "topology/names.h"

namespace fanlog {

int monitor_command(const MonitorOptions& options) {
  const std::optional<Address> listen = Address::parse(options.listen);
  if (!listen) {
    throw UsageError("--listen {} is not an address. Write HOST:PORT, such as 127.0.0.1:7480 or [::1]:7480.",
                     shown(options.listen));
  }
  log::set_name("monitor");
  std::signal(SIGPIPE, SIG_IGN);
  monitor::HttpServer server(*listen);
  const monitor::Gate gate(*listen, server.is_loopback(), options.hosts, monitor::read_token(options.token_file));
  monitor::Watcher watcher(options.config);
  server.listen();
  watcher.start();
  log::info("serving http://{}/", listen->text());
  server.run([&](const monitor::Request& request) {
    std::optional<monitor::Response> refusal = gate.refusal(request);
    return refusal ? std::move(*refusal) : monitor::respond(request, watcher);
  });
  return 0;
}

}  // namespace fanlog
