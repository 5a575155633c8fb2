#include "origin/cascade/cascade_plan.h"

#include <algorithm>

namespace fanlog {
namespace {

// Most sinks need only a row's key to delete or update it, which spares the origin's disk the other columns.
bool needs_whole_rows(const TableView& view) {
  return view.filter || view.is_followed || view.key.empty() || view.keeps_old_rows;
}

std::vector<size_t> cells_of(const Table& table, const std::vector<ColumnId>& ids) {
  std::vector<size_t> places;
  for (const ColumnId id : ids) {
    places.push_back(
        std::count_if(table.columns.data(), table.column(id), [](const Column& each) { return each.sent; }));
  }
  return places;
}

bool has_cells(const Table* table, const std::vector<ColumnId>& ids) {
  return table != nullptr &&
         std::ranges::all_of(ids, [&](ColumnId id) { return table->column(id) != nullptr && table->column(id)->sent; });
}

ChildSpec::Reference reference_of(const CascadingKey& cascading) {
  ChildSpec::Reference reference;
  for (size_t i = 0; i < cascading.key.columns.size(); ++i) {
    reference.emplace_back(cascading.key.columns[i], cascading.matches.at(i));
  }
  return reference;
}

// The references are sorted, so that an index outlasts the renaming of a key.
ChildSpec narrow_spec(const Table& table) {
  std::set<ChildSpec::Reference> references;
  std::set<ColumnId> columns(table.key.begin(), table.key.end());
  for (const CascadingKey& cascading : table.cascading_keys) {
    references.insert(reference_of(cascading));
    columns.insert(cascading.key.columns.begin(), cascading.key.columns.end());
  }
  for (const Column& column : table.columns) {
    if (table.key.empty()) columns.insert(column.id);
  }
  return {table.key, {references.begin(), references.end()}, {columns.begin(), columns.end()}};
}

void add_links(const Table& child, const Catalog& catalog, CascadeState& plan) {
  const std::vector<ChildSpec::Reference>& references = plan.indexes.at(child.id).spec.references;
  for (const CascadingKey& cascading : child.cascading_keys) {
    const ForeignKey& key = cascading.key;
    const Table* parent = catalog.table(key.parent);
    if (!has_cells(parent, key.parent_columns) || !has_cells(&child, key.columns)) continue;
    const auto reference =
        static_cast<size_t>(std::ranges::find(references, reference_of(cascading)) - references.begin());
    plan.links[key.parent].push_back({child.id, reference, cells_of(*parent, key.parent_columns),
                                      cells_of(child, key.columns), cascading.on_delete, cascading.on_update});
    const auto index = plan.indexes.find(key.parent);
    if (index == plan.indexes.end() || index->second.spec.columns.empty()) continue;
    std::set<ColumnId> columns(key.parent_columns.begin(), key.parent_columns.end());
    columns.insert(index->second.spec.columns.begin(), index->second.spec.columns.end());
    index->second.spec.columns.assign(columns.begin(), columns.end());
  }
}

}  // namespace

CascadeState plan_cascades(const Catalog& catalog, const std::set<TableId>& children, const Routing& routing) {
  CascadeState plan;
  std::vector<TableId> unvisited;
  const auto add_index = [&](TableId id) -> ChildIndex& {
    const auto [entry, is_new] = plan.indexes.try_emplace(id);
    if (!is_new) return entry->second;
    unvisited.push_back(id);
    return entry->second = {.spec = narrow_spec(*catalog.table(id)), .definition = catalog.tables().at(id)};
  };
  for (const TableId id : children) {
    for (const auto& [sink, view] : routing.views(id)) {
      if (!view->flows()) continue;
      ChildSpec& spec = add_index(id).spec;
      if (needs_whole_rows(*view) && !spec.key.empty()) spec.columns.clear();
    }
  }
  while (!unvisited.empty()) {
    const Table& child = *catalog.table(unvisited.back());
    unvisited.pop_back();
    for (const CascadingKey& cascading : child.cascading_keys) {
      if (children.contains(cascading.key.parent)) add_index(cascading.key.parent);
    }
  }
  for (const auto& [id, index] : plan.indexes) add_links(*index.definition->table, catalog, plan);
  return plan;
}

}  // namespace fanlog
