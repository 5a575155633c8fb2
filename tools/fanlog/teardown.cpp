#include "origin/postgres/admin_scripts.h"
#include "origin/postgres/origin.h"
#include "support/error.h"
#include "tools/fanlog/commands.h"
#include "tools/fanlog/role_change.h"
#include "tools/fanlog/targets.h"

namespace fanlog {

int teardown_command(const std::filesystem::path& config, const std::string& node) {
  const TopologyFile file = read_topology_file(config);
  const Role role = file.topology.node(node).role;
  if (role == Role::Relay) throw UsageError("{} is a relay, and has no database to clean", node);
  const std::string database = file.database_of(node);
  if (role == Role::Origin) {
    teardown_postgres_source(node, database, file.node_dir(node));
    const std::string rest = source_teardown_script(node, database);
    if (rest.empty()) fmt::print("Removed the slot of {} and all else that it put into its source.\n", node);
    fmt::print("{}", rest);
  } else {
    target_kind(file, node).teardown({database, node});
    fmt::print("Removed the notes of {} from its target. {} stay.\n", node,
               file.topology.node(node).rules.feed ? "The messages" : "The tables and their rows");
  }
  undo_swap(node, database, file.node_dir(node), role);
  return 0;
}

}  // namespace fanlog
