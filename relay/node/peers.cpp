#include "relay/node/peers.h"

#include <algorithm>

namespace fanlog::link {
namespace {

using Offspring = std::map<std::string, std::vector<std::string>>;

std::vector<Peers::Parent> parents_of(const NodeSpec& node, const std::string& stream) {
  std::vector<Peers::Parent> parents;
  const auto present = node.parents.find(stream);
  if (present == node.parents.end()) return parents;
  for (const std::string& name : present->second) parents.push_back({name, false});
  const auto former = node.former_parents.find(stream);
  if (former == node.former_parents.end()) return parents;
  for (const std::string& name : former->second) {
    if (std::count(present->second.begin(), present->second.end(), name) == 0) parents.push_back({name, true});
  }
  return parents;
}

// Former parents can close a circle, so the walk stops at `self` and at what it has seen.
void collect(const Offspring& offspring, const std::string& self, const std::string& name,
             std::set<std::string>& nodes) {
  if (name == self || !nodes.insert(name).second) return;
  const auto children = offspring.find(name);
  if (children == offspring.end()) return;
  for (const std::string& child : children->second) collect(offspring, self, child, nodes);
}

Audience sinks_among(const Topology& topology, const std::set<std::string>& names) {
  Audience sinks;
  for (const std::string& name : names) {
    if (topology.node(name).role == Role::Sink) sinks.push_back(sink_id(name));
  }
  std::sort(sinks.begin(), sinks.end());
  return sinks;
}

// A sink with a `where` or `follow` has too few of its siblings' rows to serve them, whatever proofs it gets.
bool could_serve_siblings(const NodeSpec& sink) {
  const auto filters = [](const auto& rule) { return rule.second.filters_rows(); };
  return sink.address && std::none_of(sink.rules.table_rules.begin(), sink.rules.table_rules.end(), filters);
}

}  // namespace

Peers Peers::of(const Topology& topology, const std::string& name, const std::string& stream) {
  const NodeSpec& self = topology.node(name);
  Peers peers{
      .version = topology.version, .role = self.role, .policy = self.queue, .own = sinks_among(topology, {name})};
  for (Parent& parent : parents_of(self, stream)) {
    if (topology.find(parent.name) != nullptr) peers.parents.push_back(std::move(parent));
  }

  if (const NodeSpec* origin = topology.find_origin(stream)) peers.copies = origin->copies;
  for (std::string& keeper : topology.keepers_of(stream)) peers.keepers.insert(std::move(keeper));
  peers.is_keeper = peers.keepers.contains(name);

  Offspring offspring;
  for (const auto& [other, node] : topology.nodes) {
    for (const Parent& parent : parents_of(node, stream)) {
      offspring[parent.name].push_back(other);
      if (parent.name == name) peers.children[other].former = parent.former;
    }
  }
  for (auto& [other, child] : peers.children) {
    collect(offspring, name, other, child.nodes);
    child.max_rate = topology.node(other).max_rate;
    child.own = sinks_among(topology, {other});
    child.sinks = sinks_among(topology, child.nodes);
    child.may_be_parent = child.own.empty() || child.nodes.size() > 1 || could_serve_siblings(topology.node(other));
  }
  return peers;
}

}  // namespace fanlog::link
