#include "origin/follow/cascade.h"

#include <algorithm>
#include <iterator>

#include "support/error.h"

namespace fanlog {
namespace {

using Cells = std::span<const Cell>;

bool is_whole(Cells row) { return !row.empty() && std::ranges::none_of(row, &Cell::is_unchanged); }

std::vector<SelectionId> without(const std::vector<SelectionId>& some, const std::vector<SelectionId>& others) {
  std::vector<SelectionId> rest;
  std::ranges::set_difference(some, others, std::back_inserter(rest));
  return rest;
}

}  // namespace

Cascade::Cascade(FollowIndexes indexes, const std::vector<TableViewPtr>& views, std::map<IndexId, uint64_t>& journals,
                 StoreEditor& store, Outlets outlets)
    : indexes_(std::move(indexes)), store_(store), outlets_(std::move(outlets)) {
  for (const auto& [spec, index] : indexes_) {
    TableNode& table = tables_[spec.table];
    const auto journal = journals.find(index.id);
    table.indexes.push_back(
        {&rows_.try_emplace(index.id, index).first->second, journal == journals.end() ? nullptr : &journal->second});
    table.has_parent_index = table.has_parent_index || spec.kind == IndexSpec::Kind::Parents;
  }
  for (const TableViewPtr& view : views) add_view(view);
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
    Edge& edge = tables_.at(parent.view->id()).edges[{children, parent.key.front().column->id}];
    if (edge.child == nullptr) edge = {parent.key, &table, &rows_.at(children)};
    edge.dependants[selection_of(*parent.view)].push_back({selection, view->filter.get()});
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
  held_.clear();
  holding_.clear();
  if (!before.empty()) table.selector->select(before, store_, version_, held_);
  if (!after.empty()) table.selector->select(after, store_, version_, holding_);
  for (const Kept& kept : table.indexes) update_index(kept, transaction, before, after);
  if (table.has_parent_index) ++version_;
  table.router->route_followers(operation, before, after, held_, holding_, out);
  move_beneath(table, before, after, out);
}

void Cascade::update_index(const Kept& kept, TransactionId transaction, Cells before, Cells after) {
  IndexRows& rows = *kept.rows;
  const bool had = !before.empty() && rows.make_entry(before, old_entry_);
  const bool has = !after.empty() && rows.make_entry(after, new_entry_);
  if (had && has && old_entry_.key == new_entry_.key && old_entry_.record == new_entry_.record) return;
  const auto note = [&](bool adds, const IndexEntry& entry) {
    store_.put(rows.index().journal((*kept.next_journal_entry)++).first, encode_journal_entry(transaction, adds, entry),
               std::nullopt);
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

void Cascade::move_beneath(TableNode& table, Cells before, Cells after, RouteOutput& out) {
  std::string old_key;
  std::string new_key;
  for (auto& [name, edge] : table.edges) {
    const bool had = !held_.empty() && read_key(edge.parent_key, before, old_key);
    const bool has = !holding_.empty() && read_key(edge.parent_key, after, new_key);
    if (had && has && old_key == new_key) {
      if (held_ == holding_) continue;
      move_family(edge, old_key, without(held_, holding_), Operation::Delete, out);
      move_family(edge, new_key, without(holding_, held_), Operation::Insert, out);
    } else {
      if (had) move_family(edge, old_key, held_, Operation::Delete, out);
      if (has) move_family(edge, new_key, holding_, Operation::Insert, out);
    }
  }
}

// The parent with this key has entered or left the selections `parents`.
void Cascade::move_family(Edge& edge, const std::string& key, std::span<const SelectionId> parents, Operation operation,
                          RouteOutput& out) {
  std::vector<Dependant> dependants;
  find_dependants(edge.dependants, parents, dependants);
  if (dependants.empty()) return;
  std::optional<KeyRange> family = edge.children->find_family(store_, key);
  std::vector<Cell> row;
  std::vector<SelectionId> moved;
  std::string own_key;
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
      for (auto& [name, next] : edge.child->edges) {
        if (read_key(next.parent_key, row, own_key)) move_family(next, own_key, moved, operation, out);
      }
    }
    outlets_.pace();
  }
}

}  // namespace fanlog
