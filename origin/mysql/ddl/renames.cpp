#include "origin/mysql/ddl/renames.h"

#include "origin/mysql/ddl/lineage.h"
#include "origin/mysql/ddl/table_elements.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

constexpr size_t kLongestTableName = 64;
constexpr size_t kDigitsOfTimestamp = 14;

// Removes a tool's ending from a name. Returns false if it has none.
bool strip_ending(std::string_view& name) {
  const size_t place = name.rfind('_');
  if (place == std::string_view::npos || !is_among(name.substr(place + 1), "gho ghc ghk del new old")) return false;
  const bool may_have_timestamp = name.ends_with("_del");
  name = name.substr(0, place);
  const size_t end = name.find_last_not_of("0123456789");
  if (may_have_timestamp && end != std::string_view::npos && name[end] == '_' &&
      name.size() - end == kDigitsOfTimestamp + 1) {
    name = name.substr(0, end);
  }
  return true;
}

// The name of the table that a table called `name` would be a helper of, or empty. That table may be away for the
// moment of a swap, and is then known by its other shadows.
std::string migrated_table(const TableName& name, const SchemaEdit& edit) {
  std::string_view stem = name.name;
  const bool may_be_cut = stem.size() >= kLongestTableName;
  if (!stem.starts_with('_') || (!strip_ending(stem) && !may_be_cut)) return "";
  // pt-online-schema-change adds underscores until a name is free.
  while (ascii::skip(stem, '_') && !stem.empty()) {
    for (const auto& [id, table] : edit.schema().by_id) {
      const std::string& own = table->shadow_of.empty() ? table->name.name : table->shadow_of;
      const bool fits =
          own == stem || (may_be_cut && ((own + "_new").starts_with(stem) || (own + "_old").starts_with(stem)));
      if (fits && table->name.schema == name.schema) return own;
    }
  }
  return "";
}

void make_shadow(NativeTable& table, const std::string& migrated, const SchemaEdit& edit) {
  table.shadow_of = migrated;
  const NativeTablePtr base = edit.find({table.name.schema, migrated});
  if (!base) return;
  pair_columns(table, *base);
  table.inherited_below = base->next_column_id;
  add_names(table.possible_names, table.former_names);
  add_names(table.possible_names, base->possible_names);
  table.former_names = base->former_names;
}

// The server renames the foreign keys that it has named after the table.
void rename_generated_keys(NativeTable& table, const TableName& from) {
  for (NativeForeignKey& key : table.foreign_keys) {
    if (key.name.starts_with(from.name + "_ibfk_")) key.name.replace(0, from.name.size(), table.name.name);
  }
}

}  // namespace

void hide_if_shadow(NativeTable& table, const SchemaEdit& edit) {
  if (const std::string migrated = migrated_table(table.name, edit); !migrated.empty()) {
    make_shadow(table, migrated, edit);
  }
}

void Renames::rename(const TableName& from, const TableName& to) {
  if (from == to) return;
  point_children(from, to);
  const NativeTablePtr known = edit_.find(from);
  edit_.drop(from);
  edit_.drop(to);
  // What comes from outside the scope has rows that the stream lacks, and may as well be a view.
  if (!known) return edit_.doubt(to, "");
  if (!edit_.scope().covers(to)) return;
  NativeTable table = *known;
  table.name = to;
  rename_generated_keys(table, from);
  if (!known->shadow_of.empty()) return move_shadow(std::move(table), from);
  displaced_.emplace(edit_.scope().key(from), known);
  move_table(std::move(table), from);
}

void Renames::point_children(const TableName& from, const TableName& to) {
  for (const NativeTablePtr& child : edit_.children_of(from)) {
    NativeTable changed = *child;
    for (NativeForeignKey& key : changed.foreign_keys) {
      if (edit_.scope().key(key.parent) == edit_.scope().key(from)) key.parent = to;
    }
    edit_.put(std::move(changed));
  }
}

void Renames::move_table(NativeTable table, const TableName& from) {
  add_name(table.former_names, from);
  if (const std::string migrated = migrated_table(table.name, edit_); !migrated.empty()) {
    table.id = edit_.new_id(table.name);
    table.shadow_of = migrated;
    table.inherited_below = table.next_column_id;
    if (TableName{table.name.schema, migrated} != from) make_shadow(table, migrated, edit_);
  } else if (const auto replaced = displaced_.find(edit_.scope().key(table.name)); replaced != displaced_.end()) {
    // A swap by hand brings the table under the rules of the name, which may know a column by an earlier name.
    for (NativeColumn& column : table.columns) {
      const NativeColumn* namesake = find_named(replaced->second->columns, column.name);
      if (namesake == nullptr) continue;
      add_names(column.possible_sources, namesake->former_names);
      add_names(column.possible_sources, namesake->possible_sources);
    }
    if (replaced->second->id != table.id) add_names(table.possible_names, replaced->second->former_names);
  }
  edit_.put(std::move(table));
}

void Renames::move_shadow(NativeTable table, const TableName& from) {
  const TableName name = table.name;
  const TableName migrated{from.schema, table.shadow_of};
  if (name != migrated && !migrated_table(name, edit_).empty()) return edit_.put(std::move(table));
  table.id = edit_.new_id(name);
  if (name != migrated) add_name(table.possible_names, migrated);
  const auto replaced = displaced_.find(edit_.scope().key(name));
  // The old table keeps its id if it has gone to a name that is replicated.
  if (name == migrated && replaced != displaced_.end() && !edit_.schema().by_id.contains(replaced->second->id)) {
    succeed(table, *replaced->second);
  }
  std::erase(table.former_names, name);
  table.shadow_of.clear();
  table.inherited_below = 0;
  edit_.put(std::move(table));
  edit_.doubt(name, "an online migration has replaced it");
}

// Both tables may have gained columns since the shadow was made, and given them the same ids.
void Renames::succeed(NativeTable& shadow, const NativeTable& replaced) const {
  shadow.id = replaced.id;
  ColumnId next = std::max(shadow.next_column_id, replaced.next_column_id);
  std::map<ColumnId, ColumnId> ids;
  for (NativeColumn& column : shadow.columns) {
    const bool is_inherited = column.id < shadow.inherited_below;
    if (!is_inherited) ids[column.id] = next++;
    const NativeColumn* earlier = is_inherited ? replaced.column(column.id) : find_named(replaced.columns, column.name);
    if (earlier != nullptr) inherit_names(column, *earlier);
  }
  renumber_columns(shadow, ids);
  shadow.next_column_id = next;
}

}  // namespace fanlog::mysql_source
