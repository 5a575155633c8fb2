#include "scheme/definition.h"

#include <algorithm>
#include <set>

namespace fanlog {
namespace {

template <typename Name>
std::vector<Name> names_before(const Name& present, const Name& previous, std::vector<Name> earlier) {
  if (previous != present && std::find(earlier.begin(), earlier.end(), previous) == earlier.end()) {
    earlier.push_back(previous);
  }
  return earlier;
}

// Leaves `names` with all of `older` first, and no name twice.
template <typename Name>
void put_before(std::vector<Name> older, std::vector<Name>& names) {
  older.insert(older.end(), names.begin(), names.end());
  names.clear();
  for (Name& name : older) {
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(std::move(name));
  }
}

// Records in `to` the names of a former ancestor and of its columns. `from` is the same table while it was still a
// partition of `ancestor`, when their columns could be matched by name.
void carry_ancestor(const Table& ancestor, const Table& from, Table& to) {
  put_before({ancestor.name}, to.former_ancestors);
  put_before(ancestor.former_names, to.former_ancestors);
  put_before(ancestor.former_ancestors, to.former_ancestors);
  for (Column& column : to.columns) {
    const Column* old = from.column(column.id);
    for (const Column& counterpart : ancestor.columns) {
      if (old != nullptr && counterpart.name == old->name) put_before(counterpart.former_names, column.former_names);
    }
  }
}

void carry_names(const Catalog& before, const Table& from, Table& to) {
  to.former_names = names_before(to.name, from.name, from.former_names);
  for (Column& column : to.columns) {
    if (const Column* old = from.column(column.id)) {
      column.former_names = names_before(column.name, old->name, old->former_names);
    }
  }
  put_before(from.former_ancestors, to.former_ancestors);
  if (to.partition_of == from.partition_of) return;
  const Table* ancestor = before.table(from.partition_of);
  for (size_t depth = 0; ancestor != nullptr && depth < before.tables().size(); ++depth) {
    carry_ancestor(*ancestor, from, to);
    ancestor = before.table(ancestor->partition_of);
  }
}

}  // namespace

const Column* Table::column(ColumnId wanted) const {
  const auto found = std::find_if(columns.begin(), columns.end(), [&](const Column& one) { return one.id == wanted; });
  return found == columns.end() ? nullptr : &*found;
}

const SourceDialect& Catalog::dialect() const {
  static const SourceDialect default_dialect;
  return definitions_.empty() ? default_dialect : definitions_.begin()->second->dialect;
}

const Table* Catalog::table(TableId id) const {
  const auto found = tables_.find(id);
  return found == tables_.end() ? nullptr : &*found->second->table;
}

std::vector<TableId> Catalog::partitions_below(TableId id) const {
  std::vector<TableId> found;
  const auto add_partitions_of = [&](TableId parent) {
    for (const auto& entry : partitions_.get(parent)) {
      // A table has only one parent, so any cycle must lead back to `id`. Skipping `id` therefore ends the search.
      if (entry.first != id) found.push_back(entry.first);
    }
  };
  add_partitions_of(id);
  for (size_t next = 0; next < found.size();) add_partitions_of(found[next++]);
  return found;
}

CatalogChange Catalog::refine(CatalogChange reported) const {
  CatalogChange refined{.born = std::move(reported.born), .rewritten = std::move(reported.rewritten)};
  std::set<std::string> listed;
  for (Definition& definition : reported.defined) {
    listed.insert(definition.key);
    const auto known = definitions_.find(definition.key);
    if (known != definitions_.end()) {
      if (known->second->table && definition.table) carry_names(*this, *known->second->table, *definition.table);
      if (*known->second == definition) continue;
    }
    refined.defined.push_back(std::move(definition));
  }
  if (reported.whole) {
    for (const auto& [key, definition] : definitions_) {
      if (!listed.contains(key)) refined.dropped.push_back(key);
    }
  }
  for (std::string& key : reported.dropped) {
    if (definitions_.contains(key) && !listed.contains(key)) refined.dropped.push_back(std::move(key));
  }
  return refined;
}

void Catalog::insert(const DefinitionPtr& definition) {
  definitions_.set(definition->key, definition);
  if (!definition->table) return;
  const Table& table = *definition->table;
  tables_.set(table.id, definition);
  if (table.partition_of == 0) return;
  PersistentMap<TableId, bool> siblings = partitions_.get(table.partition_of);
  siblings.set(table.id, true);
  partitions_.set(table.partition_of, siblings);
}

void Catalog::erase(const std::string& key) {
  const DefinitionPtr definition = definitions_.get(key);
  definitions_.erase(key);
  if (!definition || !definition->table) return;
  const Table& table = *definition->table;
  tables_.erase(table.id);
  PersistentMap<TableId, bool> siblings = partitions_.get(table.partition_of);
  siblings.erase(table.id);
  siblings.empty() ? partitions_.erase(table.partition_of) : partitions_.set(table.partition_of, siblings);
}

void Catalog::apply(const CatalogChange& change) {
  const PersistentMap<std::string, DefinitionPtr> earlier = definitions_;
  if (change.whole) *this = {};
  for (const std::string& key : change.dropped) erase(key);
  for (const Definition& definition : change.defined) {
    const DefinitionPtr known = earlier.get(definition.key);
    erase(definition.key);
    insert(known && *known == definition ? known : std::make_shared<const Definition>(definition));
  }
}

CatalogChange Catalog::as_change() const {
  CatalogChange change{.whole = true};
  for (const auto& [key, definition] : definitions_) change.defined.push_back(*definition);
  return change;
}

}  // namespace fanlog
