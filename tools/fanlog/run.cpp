#include <malloc.h>

#include <csignal>
#include <thread>

#include "origin/postgres/origin.h"
#include "support/log.h"
#include "tools/fanlog/commands.h"
#include "tools/fanlog/readiness.h"
#include "tools/fanlog/targets.h"

namespace fanlog {
namespace {

// Frames come and go by the megabyte, and memory that is given back each time must be faulted in again.
void keep_freed_frames() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

}  // namespace

int run_command(const std::filesystem::path& config, const std::string& node) {
  const TopologyFile file = read_topology_file(config);
  const Role role = file.topology.node(node).role;
  log::set_name(node);
  const std::string database = role == Role::Relay ? "" : file.database_of(node);
  const TargetKind target = role == Role::Sink ? target_kind(file, node) : TargetKind();
  for (const std::string& warning : file.warnings) log::warning("{}", warning);
  std::signal(SIGPIPE, SIG_IGN);
  keep_freed_frames();

  Node host(file, node);
  std::optional<PostgresOrigin> origin;
  std::jthread sink;
  if (role == Role::Origin) origin.emplace(host, node, database, file.node_dir(node));
  if (role == Role::Sink) {
    sink = std::jthread([&](const std::stop_token& stop) {
      log::or_die([&] { run_sink(host, {node, file.node_dir(node), database, target.open}, stop); });
    });
  }
  announce_readiness();
  host.run();
  return 0;
}

}  // namespace fanlog
