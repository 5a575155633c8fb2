#include "origin/follow/selector.h"

#include <algorithm>

namespace fanlog {

void find_dependants(const Dependants& all, std::span<const SelectionId> parents, std::vector<Dependant>& found) {
  found.clear();
  for (const SelectionId parent : parents) {
    const auto beneath = all.find(parent);
    if (beneath != all.end()) found.insert(found.end(), beneath->second.begin(), beneath->second.end());
  }
}

void add_passing(std::span<const Dependant> dependants, std::span<const Cell> row, std::vector<SelectionId>& passed) {
  Filter::Scratch scratch;
  for (const Dependant& dependant : dependants) {
    if (dependant.filter->passes(row, scratch)) passed.push_back(dependant.selection);
  }
}

Selector& Selectors::of(const Selections& views) {
  std::vector<SelectionId> ids;
  for (const auto& entry : views) ids.push_back(entry.first);
  std::unique_ptr<Selector>& selector = known_[ids];
  if (!selector) selector = std::make_unique<Selector>(views, indexes_, *this);
  return *selector;
}

Selector::Selector(Selections views, const FollowIndexes& indexes, Selectors& selectors) : views_(std::move(views)) {
  std::vector<const Filter*> filters;
  std::map<std::pair<TableId, IndexSpec>, Selections> by_link;
  for (const auto& [id, view] : views_) {
    if (view->follow) {
      by_link[{view->follow->parent, IndexSpec::of_children(*view)}].emplace(id, view);
    } else {
      roots_.push_back(id);
      filters.push_back(view->filter.get());
    }
  }
  if (!roots_.empty()) root_filters_.emplace(std::move(filters));
  for (const auto& entry : by_link) add_link(entry.second, indexes, selectors);
}

void Selector::add_link(const Selections& views, const FollowIndexes& indexes, Selectors& selectors) {
  std::map<IndexSpec, std::pair<Selections, Dependants>> by_index;
  for (const auto& [id, view] : views) {
    for (const ParentLink::Parent& parent : view->follow->parents) {
      auto& [parents, dependants] = by_index[IndexSpec::of_parents(parent)];
      const SelectionId selection = selection_of(*parent.view);
      parents.emplace(selection, parent.view);
      dependants[selection].push_back({id, view->filter.get()});
    }
  }
  Link& link = links_.emplace_back(Link{.key = views.begin()->second->follow->key});
  TableId holder = 0;
  for (auto& [spec, group] : by_index) {
    if (std::exchange(holder, spec.table) != spec.table) link.holders.emplace_back();
    link.holders.back().push_back(
        {std::make_unique<IndexRows>(indexes.at(spec)), &selectors.of(group.first), std::move(group.second)});
  }
}

void Selector::select(std::span<const Cell> row, StoreReader& store, uint64_t version, std::vector<SelectionId>& kept) {
  kept.clear();
  if (root_filters_) {
    root_filters_->select(row, passed_);
    for (const uint32_t index : passed_) kept.push_back(roots_[index]);
  }
  for (Link& link : links_) {
    if (!read_key(link.key, row, key_)) continue;
    if (link.last_version != version || link.last_key != key_) search(link, store, version);
    add_passing(link.last_dependants, row, kept);
  }
  std::sort(kept.begin(), kept.end());
}

// A key is unique among all partitions, so the search ends at the first that has it.
void Selector::search(Link& link, StoreReader& store, uint64_t version) {
  link.last_version.reset();
  link.last_dependants.clear();
  bool is_found = false;
  for (size_t tried = 0; tried < link.holders.size() && !is_found; ++tried) {
    if (tried > 0) link.last_holder = (link.last_holder + 1) % link.holders.size();
    for (Lookup& lookup : link.holders[link.last_holder]) {
      const std::vector<Cell>* parent = lookup.parents->find_parent(store, key_);
      if (parent == nullptr) break;
      is_found = true;
      lookup.selector->select(*parent, store, version, of_parent_);
      find_dependants(lookup.dependants, of_parent_, found_);
      link.last_dependants.insert(link.last_dependants.end(), found_.begin(), found_.end());
    }
  }
  link.last_key = key_;
  link.last_version = version;
}

}  // namespace fanlog
