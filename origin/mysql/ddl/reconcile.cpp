#include "origin/mysql/ddl/reconcile.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "origin/mysql/ddl/lineage.h"
#include "origin/mysql/ddl/renames.h"
#include "origin/mysql/ddl/table_elements.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

// The keys that have changed the table's rows, in a form that leaves out their names.
std::set<std::string> acting_keys(const NativeTable& table, const NameScope& scope) {
  std::set<std::string> keys;
  for (const NativeForeignKey& key : table.foreign_keys) {
    if (!changes_children(key)) continue;
    std::string text = fmt::format("{} {} {}", static_cast<int>(key.on_delete), static_cast<int>(key.on_update),
                                   scope.key(key.parent));
    for (const ColumnId id : key.columns) text += fmt::format(" {}", id);
    for (const std::string& name : key.parent_columns) text += '\0' + ascii::lower(name);
    keys.insert(std::move(text));
  }
  return keys;
}

// A statement tells more than the catalog of text with characters beyond the Basic Multilingual Plane, and of bytes.
void keep_what_is_better_known(NativeColumn& shown, const NativeColumn& known) {
  if (!stores_alike(shown.type, known.type)) return;
  if (shown.type.has_doubtful_labels && !known.type.has_doubtful_labels) {
    shown.type.labels = known.type.labels;
    shown.type.has_doubtful_labels = false;
  }
  const bool may_be_garbled = is_binary(known.type) || has_wide_characters(known.default_value) ||
                              known.default_value.find('?') != std::string::npos || known.type.name == "float";
  if (known.default_kind != DefaultKind::Constant || !may_be_garbled || !shown.default_expression.empty()) return;
  shown.default_kind = known.default_kind;
  shown.default_value = known.default_value;
}

// The catalog does not tell how a key came to be as it is.
void keep_history_of_keys(NativeTable& shown, const NativeTable& known) {
  for (NativeIndex& index : shown.indexes) {
    const NativeIndex* earlier = find_named(known.indexes, index.name);
    index.is_implicit = earlier != nullptr && earlier->is_implicit;
  }
  for (NativeForeignKey& key : shown.foreign_keys) {
    key.has_renamed_parent_column = std::ranges::any_of(known.foreign_keys, [&](const NativeForeignKey& earlier) {
      const bool was_renamed_unseen = is_same_name(earlier.name, key.name) &&
                                      !std::ranges::equal(earlier.parent_columns, key.parent_columns, is_same_name);
      return earlier.columns == key.columns && (earlier.has_renamed_parent_column || was_renamed_unseen);
    });
  }
}

// The stream did not know the keys that change this table, so it has also missed what they did to the tables beneath.
void rewrite_descendants(const TableName& name, SchemaEdit& edit) {
  std::set<TableId> seen;
  for (std::vector<TableName> unvisited{name}; !unvisited.empty();) {
    const TableName parent = std::move(unvisited.back());
    unvisited.pop_back();
    const auto follows_parent = [&](const NativeForeignKey& key) {
      return changes_children(key) && edit.scope().key(key.parent) == edit.scope().key(parent);
    };
    for (const NativeTablePtr& child : edit.children_of(parent)) {
      if (!edit.before().by_id.contains(child->id) || std::ranges::none_of(child->foreign_keys, follows_parent))
        continue;
      if (!seen.insert(child->id).second) continue;
      edit.rewrite(child->name, fmt::format("foreign keys of {} that were not known may have changed it", name.text()));
      unvisited.push_back(child->name);
    }
  }
}

void reconcile_known(NativeTable table, const NativeTable& known, SchemaEdit& edit) {
  std::string difference = column_difference(known, table);
  table.id = known.id;
  pair_columns(table, known);
  table.former_names = known.former_names;
  if (table.name != known.name) add_name(table.former_names, known.name);
  table.possible_names = known.possible_names;
  table.shadow_of = known.shadow_of;
  table.inherited_below = known.inherited_below;
  for (NativeColumn& column : table.columns) {
    if (const NativeColumn* earlier = known.column(column.id)) keep_what_is_better_known(column, *earlier);
  }
  keep_history_of_keys(table, known);
  const bool has_other_keys = acting_keys(table, edit.scope()) != acting_keys(known, edit.scope());
  if (has_other_keys) difference = "its foreign keys differ";
  if (table.is_system_versioned != known.is_system_versioned) difference = "its system versioning differs";
  const TableName name = table.name;
  edit.put(std::move(table));
  if (!difference.empty()) edit.rewrite(name, "the server's definition is not what its log told: " + difference);
  if (has_other_keys) rewrite_descendants(name, edit);
}

// A table that appears while a similar one vanishes may have been renamed unseen, and so stays under the other's rules.
void take_rules_of_vanished(NativeTable& table, const std::vector<NativeTablePtr>& vanished) {
  for (const NativeTablePtr& gone : vanished) {
    const auto shared = std::ranges::count_if(
        gone->columns, [&](const NativeColumn& column) { return find_named(table.columns, column.name) != nullptr; });
    if (2 * shared <= std::ssize(gone->columns)) continue;
    pair_columns(table, *gone);
    const TableName replicated{gone->name.schema, gone->shadow_of.empty() ? gone->name.name : gone->shadow_of};
    add_name(table.possible_names, replicated);
    add_names(table.possible_names, gone->former_names);
    add_names(table.possible_names, gone->possible_names);
  }
}

}  // namespace

std::string column_difference(const NativeTable& known, const NativeTable& shown) {
  for (size_t i = 0; i < std::min(known.columns.size(), shown.columns.size()); ++i) {
    const NativeColumn& one = known.columns[i];
    const NativeColumn& other = shown.columns[i];
    if (!is_same_name(one.name, other.name))
      return fmt::format("column {} stands in place of {}", other.name, one.name);
    if (!stores_alike(one.type, other.type) || one.not_null != other.not_null || one.generated != other.generated) {
      return fmt::format("column {} differs", one.name);
    }
  }
  return known.columns.size() == shown.columns.size() ? "" : "the number of columns differs";
}

void reconcile(std::vector<ShownTable> shown, SchemaEdit& edit) {
  std::vector<NativeTablePtr> vanished;
  for (const ShownTable& each : shown) {
    const NativeTablePtr known = each.table ? nullptr : edit.find(each.name);
    if (!known) continue;
    vanished.push_back(known);
    edit.drop(each.name);
  }
  // A shadow's name has more underscores in front than that of its table, which must be known first.
  std::ranges::stable_sort(shown, {}, [](const ShownTable& each) { return each.name.name.find_first_not_of('_'); });
  for (ShownTable& each : shown) {
    if (!each.table) continue;
    if (const NativeTablePtr known = edit.find(each.name)) {
      reconcile_known(std::move(*each.table), *known, edit);
      continue;
    }
    each.table->id = edit.new_id(each.name);
    take_rules_of_vanished(*each.table, vanished);
    hide_if_shadow(*each.table, edit);
    // In a first scan there is nothing beneath it yet, and the search would be long.
    if (!edit.before().by_id.empty() && std::ranges::any_of(each.table->foreign_keys, changes_children)) {
      rewrite_descendants(each.name, edit);
    }
    edit.put(std::move(*each.table));
  }
}

}  // namespace fanlog::mysql_source
