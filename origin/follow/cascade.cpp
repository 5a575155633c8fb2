#include "origin/follow/cascade.h"

#include <algorithm>
#include <iterator>

#include "origin/follow/store_keys.h"
#include "support/error.h"

namespace fanlog {
namespace {

bool is_whole(std::span<const Cell> row) { return !row.empty() && std::ranges::none_of(row, &Cell::is_unchanged); }

std::vector<SelectionId> without(const std::vector<SelectionId>& some, const std::vector<SelectionId>& others) {
  std::vector<SelectionId> rest;
  std::ranges::set_difference(some, others, std::back_inserter(rest));
  return rest;
}

}  // namespace

Cascade::Cascade(FollowIndexes indexes, const Routing::Views& views, std::map<IndexId, uint64_t>& journals,
                 StoreEditor& store, Outlets outlets)
    : indexes_(std::move(indexes)), store_(store), outlets_(std::move(outlets)) {
  for (const auto& [spec, index] : indexes_) {
    TableNode& table = tables_[spec.table];
    const auto journal = journals.find(index.id);
    const KeptIndex kept{&rows_.try_emplace(index.id, index).first->second,
                         journal == journals.end() ? nullptr : &journal->second};
    if (spec.kind == IndexSpec::Kind::Children) {
      table.child_indexes.push_back(kept);
      continue;
    }
    const auto [key, is_new] = table.keys.try_emplace(spec.key, ParentKey{static_cast<uint32_t>(keys_.size()), &table});
    if (is_new) keys_.push_back(&key->second);
    key->second.indexes.push_back(kept);
  }
  for (const auto& [sink, view] : views) add_view(view);
  for (auto& [id, table] : tables_) {
    table.router = &outlets_.router(id);
    table.selector = &selectors_.of(table.views);
  }
}

void Cascade::add_view(const TableViewPtr& view) {
  TableNode& table = tables_.at(view->id());
  const SelectionId selection = selection_of(*view);
  if (!table.views.emplace(selection, view).second || !view->follow) return;
  const IndexId children = indexes_.at(IndexSpec::of_children(*view)).id;
  for (const ParentLink::Parent& parent : view->follow->parents) {
    add_view(parent.view);
    const IndexSpec parents = IndexSpec::of_parents(parent);
    const SelectionId of_parent = selection_of(*parent.view);
    Edge& edge = tables_.at(parents.table).keys.at(parents.key).edges[children];
    edge.child = &table;
    edge.children = &rows_.at(children);
    edge.dependants[of_parent].push_back({selection, view->filter.get()});
    edge.parent_views[indexes_.at(parents).id].emplace(of_parent, parent.view);
  }
}

void Cascade::change(TableId table_id, TransactionId transaction, Operation operation, Cells before, Cells after,
                     RouteOutput& out) {
  const auto found = tables_.find(table_id);
  if (found == tables_.end()) return;
  TableNode& table = found->second;
  if (operation == Operation::Insert) before = {};
  if (operation == Operation::Delete) after = {};
  if ((operation != Operation::Insert && !is_whole(before)) || (operation != Operation::Delete && !is_whole(after))) {
    throw Error("the source did not log a whole row, which `follow` needs");
  }
  transaction_ = transaction;
  held_.clear();
  holding_.clear();
  if (!before.empty()) table.selector->select(before, store_, version_, held_);
  if (!after.empty()) table.selector->select(after, store_, version_, holding_);
  for (const KeptIndex& kept : table.child_indexes) update_index(kept, before, after);
  table.router->route_followers(operation, before, after, held_, holding_, out);
  for (auto& [columns, key] : table.keys) change_parent(key, before, after, out);
}

void Cascade::update_index(const KeptIndex& kept, Cells before, Cells after) {
  IndexRows& rows = *kept.rows;
  const bool had = !before.empty() && rows.make_entry(before, old_entry_);
  const bool has = !after.empty() && rows.make_entry(after, new_entry_);
  const bool is_same = had && has && old_entry_.key == new_entry_.key && old_entry_.record == new_entry_.record;
  // A build reads in the order of the table's own key, which a parent's entry may lack. So even this change may take
  // the row to where the read has already been.
  if (is_same && rows.index().is_ready) return;
  if (rows.index().spec.kind == IndexSpec::Kind::Parents) ++version_;
  const auto note = [&](bool adds, const IndexEntry& entry) {
    store_.put(rows.index().journal((*kept.next_journal_entry)++).first,
               encode_journal_entry(transaction_, adds, entry), std::nullopt);
  };
  if (kept.next_journal_entry != nullptr && had) note(false, old_entry_);
  if (kept.next_journal_entry != nullptr && has) note(true, new_entry_);
  if (!rows.index().is_ready) return;
  if (had && has) {
    rows.replace(store_, old_entry_, new_entry_);
  } else if (had) {
    rows.remove(store_, old_entry_, IndexRows::Doubt::No);
  } else if (has) {
    rows.add(store_, new_entry_, IndexRows::Doubt::No);
  }
}

void Cascade::change_parent(ParentKey& key, Cells before, Cells after, RouteOutput& out) {
  const bool had = !before.empty() && read_key(key.fields(), before, old_value_);
  const bool has = !after.empty() && read_key(key.fields(), after, new_value_);
  const bool keeps_key = had && has && old_value_ == new_value_;
  std::string row;
  const bool was_deferred = had && find_deferred(key, old_value_, row);
  const bool is_deferred = keeps_key ? was_deferred : has && has_children(key, new_value_);
  if (was_deferred) store_.put(deferred_key(key, old_value_), std::nullopt, row);
  if (is_deferred) {
    if (!deferring_) put_big_endian(deferring_.emplace(1, store_keys::kDeferredParents), transaction_.value());
    row.clear();
    for (const Cell cell : after) put_cell(row, cell);
    store_.put(deferred_key(key, new_value_), row, std::nullopt);
  }
  for (const KeptIndex& kept : key.indexes) {
    update_index(kept, was_deferred ? Cells() : before, is_deferred ? Cells() : after);
  }
  if (!had || was_deferred) return;
  if (!keeps_key) return move_families(key, old_value_, held_, Operation::Delete, out);
  if (held_ == holding_) return;
  move_families(key, old_value_, without(held_, holding_), Operation::Delete, out);
  move_families(key, old_value_, without(holding_, held_), Operation::Insert, out);
}

bool Cascade::has_children(ParentKey& key, std::string_view value) {
  return std::ranges::any_of(key.edges,
                             [&](auto& edge) { return edge.second.children->find_family(store_, value).has_value(); });
}

std::string Cascade::deferred_key(const ParentKey& key, std::string_view value) const {
  std::string bytes = deferring_.value();
  put_big_endian(bytes, key.number);
  return bytes.append(value);
}

bool Cascade::find_deferred(const ParentKey& key, std::string_view value, std::string& row) {
  return deferring_ && store_.get(deferred_key(key, value), row);
}

void Cascade::admit_deferred_parents(RouteOutput& out) {
  if (!deferring_) return;
  std::vector<Cell> row;
  for (KeyRange rest{*deferring_, *deferring_ + '\xff'}; rest.first < rest.end;) {
    for (const StoreEntry& entry : store_.take(rest)) {
      ByteReader name(std::string_view(entry.key).substr(deferring_->size()));
      ParentKey& key = *keys_.at(name.big_endian<uint32_t>());
      store_.put(entry.key, std::nullopt, entry.value);
      unpack(entry.value, row);
      key.table->selector->select(row, store_, version_, holding_);
      for (const KeptIndex& kept : key.indexes) update_index(kept, {}, row);
      move_families(key, name.rest(), holding_, Operation::Insert, out);
    }
  }
  deferring_.reset();
}

void Cascade::admit_all_parents(TableId table, RouteOutput& out) {
  std::vector<Cell> row;
  const auto admit = [&](Edge& edge, const IndexRows& parents, Selector& selector) {
    const KeyRange all = parents.index().rows();
    for (KeyRange rest = all; rest.first < rest.end;) {
      for (const StoreEntry& entry : store_.take(rest)) {
        parents.unpack(entry.value, row);
        selector.select(row, store_, version_, holding_);
        move_family(edge, std::string_view(entry.key).substr(all.first.size()), holding_, Operation::Insert, out);
      }
    }
  };
  for (auto& [columns, key] : tables_.at(table).keys) {
    for (auto& [children, edge] : key.edges) {
      for (const auto& [index, views] : edge.parent_views) admit(edge, rows_.at(index), selectors_.of(views));
    }
  }
}

void Cascade::move_families(ParentKey& key, std::string_view value, std::span<const SelectionId> parents,
                            Operation operation, RouteOutput& out) {
  for (auto& [children, edge] : key.edges) move_family(edge, value, parents, operation, out);
}

// The parent whose key has this value has entered or left the selections `parents`.
void Cascade::move_family(Edge& edge, std::string_view value, std::span<const SelectionId> parents, Operation operation,
                          RouteOutput& out) {
  std::vector<Dependant> dependants;
  find_dependants(edge.dependants, parents, dependants);
  if (dependants.empty()) return;
  std::optional<KeyRange> family = edge.children->find_family(store_, value);
  std::vector<Cell> row;
  std::vector<SelectionId> moved;
  std::string own_value;
  std::string deferred;
  while (family && family->first < family->end) {
    for (const StoreEntry& entry : store_.take(*family)) {
      uint64_t copies = edge.children->unpack(entry.value, row);
      moved.clear();
      add_passing(dependants, row, moved);
      if (moved.empty()) continue;
      std::sort(moved.begin(), moved.end());
      for (TableRouter& router = *edge.child->router; copies > 0; --copies) {
        operation == Operation::Insert ? router.route_followers(operation, {}, row, {}, moved, out)
                                       : router.route_followers(operation, row, {}, moved, {}, out);
      }
      for (auto& [columns, key] : edge.child->keys) {
        if (!read_key(key.fields(), row, own_value) || find_deferred(key, own_value, deferred)) continue;
        move_families(key, own_value, moved, operation, out);
      }
    }
    outlets_.pace();
  }
}

}  // namespace fanlog
