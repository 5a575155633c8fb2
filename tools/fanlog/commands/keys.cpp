#include "topology/keys.h"

#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/file.h"

namespace fanlog {

int keys_command(const KeysOptions& options) {
  const TopologyFile file = read_topology_file(options.config);
  std::vector<std::string> patterns = options.nodes;
  if (patterns.empty()) patterns = {"*", kOperator};
  const bool with_operator = std::erase(patterns, kOperator) > 0;
  std::vector<std::string> names = file.topology.select(patterns);
  if (with_operator) names.push_back(kOperator);

  std::vector<std::string> created;
  std::vector<std::string> elsewhere;
  for (const std::string& name : names) {
    if (create_key_pair(file.keys_dir, name)) created.push_back(name);
    if (!std::filesystem::exists(file.keys_dir / (name + ".key"))) elsewhere.push_back(name);
  }
  if (created.empty()) {
    say("No key was missing in {}.", file.keys_dir.string());
  } else {
    say("Created keys in {} for: {}", file.keys_dir.string(), join(created, ", "));
  }
  if (!options.nodes.empty() && !created.empty()) {
    say("Other hosts need only {}.", created.size() == 1 ? created.front() + ".pub" : "the .pub files");
  }
  if (!elsewhere.empty()) {
    say("Only the public key is here for: {}. To make a new pair, remove NAME.pub first.", join(elsewhere, ", "));
  }
  return 0;
}

}  // namespace fanlog
