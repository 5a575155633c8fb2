#include "origin/stream/routing.h"

#include <algorithm>

#include "scheme/rules/follow.h"
#include "scheme/rules/row_masker.h"

namespace fanlog {

void Routing::regroup(const Topology& topology) {
  groups_.clear();
  routers_.clear();
  awaiting_.clear();
  for (const std::string& sink : topology.sinks_of(stream_)) {
    const Rules& rules = topology.node(sink).rules;
    const Rules shared = without_filters(rules);
    auto group = std::find_if(groups_.begin(), groups_.end(), [&](const Group& one) { return one.rules == shared; });
    if (group == groups_.end()) group = groups_.insert(groups_.end(), Group{.rules = shared});
    std::vector<std::string> filters;
    for (const auto& [table, rule] : rules.table_rules) filters.push_back(rule.where);
    group->members.try_emplace(std::move(filters), Member{rules}).first->second.sinks.push_back(sink_id(sink));
  }
}

void Routing::forget(TableId table) {
  routers_.erase(table);
  awaiting_.erase(table);
  unexamined_.insert(table);
}

void Routing::update(const StreamScheme& scheme) {
  if (document_ != scheme.document || groups_.empty()) regroup(scheme.topology);
  document_ = scheme.document;
  if (std::exchange(mask_key_, scheme.mask_key) != scheme.mask_key) routers_.clear();
  // A partition's filter can change with an ancestor alone, which its unfiltered view does not show.
  for (const TableId id : scheme.catalog.tables().differing_keys(catalog_.tables())) {
    for (const TableId partition : scheme.catalog.partitions_below(id)) forget(partition);
  }
  catalog_ = scheme.catalog;
  for (Group& group : groups_) {
    Shape shape = project(catalog_, scheme.topology.origin_of(stream_).rules, group.rules, &group.shape);
    for (const TableId id : shape.tables.differing_keys(group.shape.tables)) forget(id);
    for (const auto& entry : group.shape.unlinked) forget(entry.first);
    for (const auto& entry : shape.unlinked) forget(entry.first);
    const bool had_links = !group.shape.unlinked.empty();
    group.shape = std::move(shape);
    if (!had_links && group.shape.unlinked.empty()) continue;
    for (auto& [filters, member] : group.members) member.linked = linked_views(group.shape, member.rules);
  }
}

Routing::Views Routing::following_views() const {
  Views views;
  for (const Group& group : groups_) {
    for (const auto& [filters, member] : group.members) {
      for (const auto& [table, view] : member.linked) {
        if (!view->follow || !view->flows()) continue;
        for (const SinkId sink : member.sinks) views.emplace_back(sink, view);
      }
    }
  }
  return views;
}

template <typename Wanted>
Routing::Views Routing::views_of(TableId table, const Wanted& is_wanted) const {
  Views views;
  for (const Group& group : groups_) {
    const TableViewPtr unfiltered = group.shape.tables.get(table);
    if (!unfiltered) continue;
    for (const auto& [filters, member] : group.members) {
      const auto linked = member.linked.find(table);
      TableViewPtr view = linked == member.linked.end() ? nullptr : linked->second;
      for (const SinkId sink : member.sinks) {
        if (!is_wanted(sink)) continue;
        if (!view) view = with_filter(unfiltered, catalog_, member.rules);
        view = with_mask_key(view, mask_key_);
        views.emplace_back(sink, view);
      }
    }
  }
  return views;
}

Routing::Views Routing::views(TableId table) const {
  return views_of(table, [](SinkId) { return true; });
}

Routing::Views Routing::flowing_views(TableId table, const Audience& sinks) const {
  Views flowing = views_of(table, [&](SinkId sink) { return std::binary_search(sinks.begin(), sinks.end(), sink); });
  std::erase_if(flowing, [](const auto& view) { return !view.second->flows(); });
  return flowing;
}

TableRouter& Routing::router(TableId table) {
  std::unique_ptr<TableRouter>& router = routers_[table];
  if (!router) router = std::make_unique<TableRouter>(views(table));
  return *router;
}

std::vector<DefinitionPtr> Routing::awaiting_old_rows() {
  for (const TableId id : std::exchange(unexamined_, {})) {
    const Table* table = catalog_.table(id);
    if (table == nullptr || table->logs_old_rows) continue;
    const Views all = views(id);
    if (std::any_of(all.begin(), all.end(), [](const auto& view) { return view.second->awaits_old_rows; })) {
      awaiting_.insert(id);
    }
  }
  std::vector<DefinitionPtr> awaiting;
  awaiting.reserve(awaiting_.size());
  for (const TableId id : awaiting_) awaiting.push_back(catalog_.tables().at(id));
  return awaiting;
}

}  // namespace fanlog
