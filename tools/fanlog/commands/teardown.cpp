#include "sink/target_state.h"
#include "support/error.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "tools/fanlog/node/role_change.h"

namespace fanlog {
namespace {

void tear_down_target(const TopologyFile& file, const NodeSpec& sink, const std::string& url) {
  const TargetConnector& connector = target_connector(url);
  if (connector.withholds_objects(file, sink.name)) {
    // Opening the target does the work, from the definitions in the sink's records.
    const TargetConnector::Opener open = connector.opener(file, sink.name);
    TargetState(open({.url = url, .sink = sink.name, .is_leaving = true}), sink.name, sink.stream()).flush();
    fmt::print("Created the foreign keys, triggers and rules that {} had withheld.\n", sink.name);
  }
  connector.tear_down(file, sink.name);
  fmt::print("Removed the notes of {} from its target. {} stay.\n", sink.name,
             sink.rules.feed ? "The messages" : "The tables and their rows");
}

}  // namespace

int teardown_command(const std::filesystem::path& config, const std::string& node) {
  const TopologyFile file = read_topology_file(config);
  const NodeSpec& spec = file.topology.node(node);
  if (spec.role == Role::Relay) throw UsageError("{} is a relay, and has no database to clean", node);
  const std::string url = file.database_of(node);
  if (spec.role == Role::Origin) {
    fmt::print("{}", source_connector(url).tear_down(source_options(file, node)));
  } else {
    tear_down_target(file, spec, url);
  }
  undo_swap(node, url, file.node_dir(node), spec.role);
  return 0;
}

}  // namespace fanlog
