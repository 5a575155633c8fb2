#include "origin/writes/written_tables.h"

#include <algorithm>
#include <set>

#include "scheme/rules/lineage.h"

namespace fanlog {

bool has_writing_sink(const Topology& topology, const std::string& stream) {
  return std::ranges::any_of(topology.nodes, [&](const auto& node) {
    return !node.second.rules.writes.empty() && node.second.parents.contains(stream);
  });
}

std::vector<DefinitionPtr> written_tables(const Catalog& catalog, const Topology& topology, const std::string& stream) {
  std::set<std::string> distinct;
  for (const std::string& sink : topology.sinks_of(stream)) {
    const std::vector<std::string>& writes = topology.node(sink).rules.writes;
    distinct.insert(writes.begin(), writes.end());
  }
  std::vector<DefinitionPtr> tables;
  if (distinct.empty()) return tables;
  const std::vector<std::string> patterns(distinct.begin(), distinct.end());
  const Rules& captured = topology.origin_of(stream).rules;
  for (const auto& [id, definition] : catalog.tables()) {
    const Lineage lineage(catalog, *definition->table);
    if (lineage.is_kept(captured) && lineage.is_named_by(patterns)) tables.push_back(definition);
  }
  return tables;
}

}  // namespace fanlog
