#include <malloc.h>

#include <csignal>
#include <thread>

#include "origin/postgres/origin.h"
#include "support/file_system.h"
#include "support/log.h"
#include "tools/fanlog/commands.h"
#include "tools/fanlog/readiness.h"
#include "tools/fanlog/role_change.h"
#include "tools/fanlog/targets.h"

namespace fanlog {
namespace {

// Frames come and go by the megabyte, and memory that is given back each time must be faulted in again.
void keep_freed_frames() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

// The stored topology says which role the node has, as a promotion may be newer than this host's file.
void play_role(Node& host, const TopologyFile& file, const SinkOptions& options) {
  const Role role = host.governing()->topology.node(options.name).role;
  if (role != Role::Relay && options.url.empty()) {
    throw UsageError("{} has a database in the running topology, and is a relay in {}", options.name,
                     file.path.string());
  }
  std::optional<PostgresOrigin> origin;
  SlowRequests slow;
  std::jthread sink;
  if (role == Role::Origin)
    origin.emplace(host, options.name, options.url, options.folder, past_as_sink(host, options));
  if (role == Role::Sink) {
    host.on_request([&](const ControlRequest& request) { return answer_as_sink(host, options, slow, request); });
    sink = std::jthread(
        [&](const std::stop_token& stop) { log::or_die([&] { run_sink_after_swap(host, options, stop); }); });
  }
  announce_readiness();
  host.run();
}

}  // namespace

int run_command(const std::filesystem::path& config, const std::string& node) {
  const TopologyFile file = read_topology_file(config);
  const bool has_database = file.topology.node(node).role != Role::Relay;
  log::set_name(node);
  const SinkOptions options{node, file.node_dir(node), has_database ? file.database_of(node) : "",
                            has_database ? target_kind(file, node).open : nullptr};
  for (const std::string& warning : file.warnings) log::warning("{}", warning);
  std::signal(SIGPIPE, SIG_IGN);
  keep_freed_frames();

  for (std::unique_ptr<File> lock;;) {
    Node host(file, node, std::move(lock));
    play_role(host, file, options);
    if (!host.has_new_role()) return 0;
    log::info("this node's role is {} from now on", to_string(host.governing()->topology.node(node).role));
    lock = host.pass_lock_on();
  }
}

}  // namespace fanlog
