#include "origin/follow/follow_state.h"

#include <algorithm>

#include "scheme/rules/lineage.h"

namespace fanlog {

namespace {

bool is_ready(const FollowState& state, const IndexSpec& spec) {
  const auto found = state.indexes.find(spec);
  return found != state.indexes.end() && found->second.is_ready;
}

bool can_serve(const FollowState& state, const TableView& view);

bool can_look_up(const FollowState& state, const ParentLink::Parent& parent) {
  return parent.view->flows() && is_ready(state, IndexSpec::of_parents(parent)) &&
         (!parent.view->follow || can_serve(state, *parent.view));
}

bool can_serve(const FollowState& state, const TableView& view) {
  return is_ready(state, IndexSpec::of_children(view)) &&
         std::ranges::all_of(view.follow->parents, [&](const ParentLink::Parent& parent) {
           return state.dormant.contains(parent.view->id()) || can_look_up(state, parent);
         });
}

// `known` has the results so far, as the partitions of a table share their parents.
TableViewPtr without_parents(const TableViewPtr& view, const std::set<TableId>& left_out,
                             std::map<const ParentLink*, TableViewPtr>& known) {
  if (!view->follow || left_out.empty()) return view;
  TableViewPtr& result = known[view->follow.get()];
  if (result) return result;
  ParentLink link = *view->follow;
  std::erase_if(link.parents, [&](const ParentLink::Parent& parent) { return left_out.contains(parent.view->id()); });
  for (ParentLink::Parent& parent : link.parents) parent.view = without_parents(parent.view, left_out, known);
  TableView narrowed = *view;
  narrowed.follow = std::make_shared<const ParentLink>(std::move(link));
  return result = std::make_shared<const TableView>(std::move(narrowed));
}

std::set<TableId> parents_in(const Routing::Views& views) {
  std::set<TableId> parents;
  for (const auto& [sink, view] : views) {
    for (const ParentLink::Parent& parent : view->follow->parents) parents.insert(parent.view->id());
  }
  return parents;
}

}  // namespace

void FollowState::find_waiting() {
  waiting.clear();
  for (const auto& [sink, view] : views) {
    if (!can_serve(*this, *view)) waiting.emplace(view->id(), sink);
    for (const ParentLink::Parent& parent : view->follow->parents) {
      if (dormant.contains(parent.view->id())) waiting.emplace(parent.view->id(), sink);
    }
  }
}

Routing::Views FollowState::served() const {
  Routing::Views found;
  std::map<const ParentLink*, TableViewPtr> known;
  for (const auto& [sink, view] : views) {
    if (!waits(view->id(), sink)) found.emplace_back(sink, without_parents(view, dormant, known));
  }
  return found;
}

std::optional<TableId> FollowState::find_waking() const {
  std::set<TableId> waking = dormant;
  for (const auto& [sink, view] : views) {
    for (const ParentLink::Parent& parent : view->follow->parents) {
      if (waking.contains(parent.view->id()) && !can_look_up(*this, parent)) waking.erase(parent.view->id());
    }
  }
  return waking.empty() ? std::nullopt : std::optional(*waking.begin());
}

std::set<TableId> FollowState::find_dormant(const FollowState& before) {
  std::map<std::pair<TableId, SinkId>, TableViewPtr> served_before;
  for (const auto& [sink, view] : before.views) {
    if (!before.waits(view->id(), sink)) served_before[{view->id(), sink}] = view;
  }
  const std::set<TableId> former_parents = parents_in(before.views);
  std::set<TableId> in_use;
  dormant.clear();
  for (const auto& [sink, view] : views) {
    const auto former = served_before.find({view->id(), sink});
    const bool goes_on = former != served_before.end() && former->second->filter_identity == view->filter_identity;
    for (const ParentLink::Parent& parent : view->follow->parents) {
      const TableId id = parent.view->id();
      const auto is_it = [&](const ParentLink::Parent& other) { return other.view->id() == id; };
      if (before.dormant.contains(id)) {
        dormant.insert(id);
      } else if (goes_on && std::ranges::none_of(former->second->follow->parents, is_it)) {
        (former_parents.contains(id) ? in_use : dormant).insert(id);
      }
    }
  }
  return in_use;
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
