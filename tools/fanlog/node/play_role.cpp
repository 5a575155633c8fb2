#include "tools/fanlog/node/play_role.h"

#include <algorithm>
#include <thread>

#include "origin/origin.h"
#include "support/log.h"
#include "support/runtime/threads.h"
#include "tools/fanlog/node/conflict_server.h"
#include "tools/fanlog/node/connectors.h"
#include "tools/fanlog/node/local_status.h"
#include "tools/fanlog/node/readiness.h"
#include "tools/fanlog/node/role_change.h"

namespace fanlog {

SinkOptions options_for_roles(const TopologyFile& file, const std::string& name) {
  SinkOptions options{.name = name, .folder = file.node_dir(name)};
  // SQL does not tell how many cores a server has, and a sink mostly runs beside its target.
  options.limits.apply_connections = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
  if (file.topology.node(name).role == Role::Relay) return options;
  options.url = file.database_of(name);
  options.open = target_connector(options.url).opener(file, name);
  return options;
}

void play_role(NodeHost& host, const TopologyFile& file, const SinkOptions& options) {
  Node& node = host.node();
  const Role role = node.active_topology()->topology.node(options.name).role;
  if (role != Role::Relay && options.url.empty()) {
    throw UsageError("{} has a database in the running topology, and is a relay in {}", options.name,
                     file.path.string());
  }
  const LocalStatus local_status(node, options.name, options.folder);
  ConflictServer conflicts(options);
  std::optional<Origin> origin;
  SlowRequests slow;
  Thread sink;
  if (role == Role::Origin) {
    const SourceOptions source{options.name, options.folder, options.url,
                               file.local.at(options.name).connector_settings};
    origin.emplace(
        node, source_connector(source.url).open(source),
        OriginOptions{.name = options.name,
                      .folder = options.folder,
                      .past = past_as_sink(node, options),
                      .list_refused_writes = [&](const ControlRequest& request) { return conflicts.answer(request); }});
  }
  if (role == Role::Sink) {
    node.on_request([&](const ControlRequest& request) {
      if (request.kind == ControlRequest::Kind::Conflicts) return conflicts.answer(request);
      return answer_as_sink(node, options, slow, request);
    });
    sink = Thread([&](const std::stop_token& stop) { log::or_die([&] { run_sink_after_swap(node, options, stop); }); });
  }
  announce_readiness();
  host.run();
}

}  // namespace fanlog
