#include "origin/mysql/catalog/child_tables.h"

#include <set>

#include "origin/mysql/ddl/table_elements.h"

namespace fanlog::mysql_source {

ChildTables::ChildTables(const Schema& schema, const NameScope& scope) {
  for (const auto& [id, table] : schema.by_id) {
    if (!table->shadow_of.empty()) continue;
    for (const NativeForeignKey& key : table->foreign_keys) {
      if (!changes_children(key)) continue;
      by_parent_[scope.key(key.parent)].push_back(
          {id, key.on_update != ReferentialAction::None, key.on_delete != ReferentialAction::None});
      const NativeTablePtr parent = schema.by_name.get(scope.key(key.parent));
      if (parent && !parent->shadow_of.empty()) add_to_ancestors(id, parent, schema, scope);
    }
  }
}

void ChildTables::add_to_ancestors(TableId child, const NativeTablePtr& shadow, const Schema& schema,
                                   const NameScope& scope) {
  std::set<TableId> seen{shadow->id};
  for (std::vector<NativeTablePtr> unvisited{shadow}; !unvisited.empty();) {
    const NativeTablePtr table = unvisited.back();
    unvisited.pop_back();
    for (const NativeForeignKey& key : table->foreign_keys) {
      if (!changes_children(key)) continue;
      const Child reached{child, key.on_update != ReferentialAction::None, key.on_delete != ReferentialAction::None};
      by_parent_[scope.key(key.parent)].push_back(reached);
      const NativeTablePtr parent = schema.by_name.get(scope.key(key.parent));
      if (!parent) continue;
      beyond_shadows_[parent->id].push_back(reached);
      if (seen.insert(parent->id).second) unvisited.push_back(parent);
    }
  }
}

std::vector<TableId> ChildTables::select(const std::vector<Child>& children, Operation operation) {
  std::vector<TableId> tables;
  for (const Child& child : children) {
    if ((operation == Operation::Update && child.follows_updates) ||
        (operation == Operation::Delete && child.follows_deletes)) {
      tables.push_back(child.table);
    }
  }
  return tables;
}

std::vector<TableId> ChildTables::changed_by(const std::string& parent, Operation operation) const {
  return has_any(parent) ? select(by_parent_.at(parent), operation) : std::vector<TableId>();
}

std::vector<TableId> ChildTables::beyond_shadows(TableId table, Operation operation) const {
  return reaches_shadow(table) ? select(beyond_shadows_.at(table), operation) : std::vector<TableId>();
}

}  // namespace fanlog::mysql_source
