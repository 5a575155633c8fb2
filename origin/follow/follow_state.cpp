#include "origin/follow/follow_state.h"

#include <algorithm>

#include "scheme/rules/lineage.h"

namespace fanlog {

void FollowState::find_waiting() {
  waiting.clear();
  for (const auto& [sink, view] : views) {
    std::map<IndexSpec, DefinitionPtr> needed;
    add_needed_indexes(*view, needed);
    const auto is_ready = [&](const auto& need) {
      return indexes.contains(need.first) && indexes.at(need.first).is_ready;
    };
    if (!std::ranges::all_of(needed, is_ready)) waiting.emplace(view->id(), sink);
  }
}

CatalogChange definitions_that_follow(const Catalog& catalog, const Topology& topology) {
  Rules following;
  for (const auto& [name, node] : topology.nodes) {
    for (const auto& [table, rule] : node.rules.table_rules) {
      if (!rule.follow.table.empty()) following.table_rules.try_emplace(table);
    }
  }
  CatalogChange change;
  if (following.table_rules.empty()) return change;
  for (const auto& [id, definition] : catalog.tables()) {
    if (!Lineage(catalog, *definition->table).matches(following).empty()) change.defined.push_back(*definition);
  }
  return change;
}

const FollowIndex* FollowState::index(IndexId id) const {
  const auto found = std::ranges::find_if(indexes, [&](const auto& entry) { return entry.second.id == id; });
  return found == indexes.end() ? nullptr : &found->second;
}

}  // namespace fanlog
