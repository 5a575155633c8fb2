#include "origin/stream/routing.h"

#include <algorithm>

namespace fanlog {

void Routing::regroup(const Topology& topology) {
  groups_.clear();
  routers_.clear();
  for (const std::string& sink : topology.sinks_of(stream_)) {
    const Rules& rules = topology.node(sink).rules;
    auto group = std::find_if(groups_.begin(), groups_.end(), [&](const Group& one) { return one.rules == rules; });
    if (group == groups_.end()) group = groups_.insert(groups_.end(), Group{.rules = rules});
    group->sinks.push_back(sink_id(sink));
  }
}

void Routing::update(const StreamScheme& scheme) {
  if (document_ != scheme.document || groups_.empty()) regroup(scheme.topology);
  document_ = scheme.document;
  for (Group& group : groups_) {
    Shape shape = project(scheme.catalog, scheme.topology.origin_of(stream_).rules, group.rules, &group.shape);
    for (const TableId id : shape.tables.differing_keys(group.shape.tables)) {
      routers_.erase(id);
      group.awaiting.erase(id);
      if (const TableViewPtr view = shape.tables.get(id); view && view->awaits_old_rows) group.awaiting.insert(id);
    }
    group.shape = std::move(shape);
  }
}

Routing::Views Routing::views(TableId table) const {
  Views views;
  for (const Group& group : groups_) {
    const auto found = group.shape.tables.find(table);
    if (found == group.shape.tables.end()) continue;
    for (const SinkId sink : group.sinks) views.emplace_back(sink, found->second);
  }
  return views;
}

Routing::Views Routing::flowing_views(TableId table, const Audience& sinks) const {
  Views flowing = views(table);
  std::erase_if(flowing, [&](const auto& view) {
    return !view.second->flows() || !std::binary_search(sinks.begin(), sinks.end(), view.first);
  });
  return flowing;
}

TableRouter& Routing::router(TableId table) {
  std::unique_ptr<TableRouter>& router = routers_[table];
  if (!router) router = std::make_unique<TableRouter>(views(table));
  return *router;
}

std::vector<DefinitionPtr> Routing::awaiting_old_rows() const {
  std::map<TableId, DefinitionPtr> tables;
  for (const Group& group : groups_) {
    for (const TableId id : group.awaiting) tables[id] = group.shape.tables.at(id)->definition;
  }
  std::vector<DefinitionPtr> awaiting;
  awaiting.reserve(tables.size());
  for (const auto& [id, definition] : tables) awaiting.push_back(definition);
  return awaiting;
}

}  // namespace fanlog
