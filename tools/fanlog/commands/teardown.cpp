#include "origin/postgres/postgres_source.h"
#include "sink/postgres/postgres_target.h"
#include "sink/target_state.h"
#include "support/error.h"
#include "support/postgres/connection.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "tools/fanlog/node/role_change.h"

namespace fanlog {
namespace {

void build_withheld_objects(const NodeSpec& sink, const std::string& url) {
  if (!pg::is_connection_string(url) || !postgres_target_awaits_objects({url, sink.name})) return;
  // Opening it does the work, from the definitions in the sink's notes.
  TargetState(open_postgres_target({.url = url, .sink = sink.name, .is_leaving = true}), sink.name, sink.stream())
      .flush();
  fmt::print("Created the foreign keys, triggers and rules that {} had withheld.\n", sink.name);
}

}  // namespace

int teardown_command(const std::filesystem::path& config, const std::string& node) {
  const TopologyFile file = read_topology_file(config);
  const Role role = file.topology.node(node).role;
  if (role == Role::Relay) throw UsageError("{} is a relay, and has no database to clean", node);
  const std::string database = file.database_of(node);
  if (role == Role::Origin) {
    const SourceOptions source{node, file.node_dir(node), database};
    pg_source::tear_down(source);
    const std::string rest = pg_source::teardown_script(source);
    if (rest.empty()) fmt::print("Removed the slot of {} and all else that it put into its source.\n", node);
    fmt::print("{}", rest);
  } else {
    build_withheld_objects(file.topology.node(node), database);
    target_kind(file, node).teardown({database, node});
    fmt::print("Removed the notes of {} from its target. {} stay.\n", node,
               file.topology.node(node).rules.feed ? "The messages" : "The tables and their rows");
  }
  undo_swap(node, database, file.node_dir(node), role);
  return 0;
}

}  // namespace fanlog
