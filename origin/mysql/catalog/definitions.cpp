#include "origin/mysql/catalog/definitions.h"

#include <algorithm>

#include "origin/mysql/catalog/catalog_keeper.h"
#include "origin/mysql/catalog/describe.h"
#include "support/log.h"

namespace fanlog::mysql_source {
namespace {

constexpr std::string_view kDatabasePrefix = "database:";
constexpr std::string_view kShadowPrefix = "shadow:";

std::string definition_key(const NativeTable& table) {
  return table.shadow_of.empty() ? table_key(table.id) : fmt::format("{}{}", kShadowPrefix, table.id);
}

void drop_default(NativeColumn& column) {
  if (column.default_kind == DefaultKind::Constant) column.default_kind = DefaultKind::None;
  column.default_value = column.default_expression = "";
}

// No mask applies to a shadow, so it goes without the defaults that one would hide. They are read again after its swap.
Definition shadow_definition(NativeTable table, const SourceDialect& dialect) {
  std::ranges::for_each(table.columns, drop_default);
  return {.key = definition_key(table), .native = mysql::encode_native_table(table), .dialect = dialect};
}

bool is_reloaded(const SchemaEdit& edit, TableId id) {
  return edit.notes().rewritten.contains(id) || edit.notes().stale.contains(id);
}

void set_missing_values(Table& table, const SchemaEdit& edit, const Catalog& catalog) {
  if (is_reloaded(edit, table.id)) return;
  const Table* before = catalog.table(table.id);
  for (Column& column : table.columns) {
    const auto added = edit.notes().missing_values.find({table.id, column.id});
    const Column* old = before != nullptr ? before->column(column.id) : nullptr;
    if (old != nullptr) column.missing_value = old->missing_value;
    if (added != edit.notes().missing_values.end()) column.missing_value = added->second;
  }
}

// A child's definition has its parent's ids, so it is described again whenever the parent's name was touched.
std::vector<NativeTablePtr> tables_to_describe(const SchemaEdit& edit) {
  std::vector<NativeTablePtr> tables;
  const TableNames& touched = edit.notes().touched;
  if (touched.empty()) return tables;
  const auto has_touched_parent = [&](const NativeForeignKey& key) {
    return touched.contains(edit.scope().key(key.parent));
  };
  for (const auto& [key, table] : edit.schema().by_name) {
    if (touched.contains(key) || std::ranges::any_of(table->foreign_keys, has_touched_parent)) tables.push_back(table);
  }
  return tables;
}

}  // namespace

std::string table_key(TableId id) { return fmt::format("table:{}", id); }

bool is_shadow(const Definition& definition) { return definition.key.starts_with(kShadowPrefix); }

const Schema& SchemaCache::of(const Catalog& catalog, const NameScope& scope) {
  const std::vector<std::string> keys = catalog.definitions().differing_keys(catalog_.definitions());
  // A name may pass from one definition to another, so all that are gone must go first.
  for (const std::string& key : keys) {
    const DefinitionPtr old = catalog_.definitions().get(key);
    if (key.starts_with(kDatabasePrefix)) {
      schema_.databases.erase(key.substr(kDatabasePrefix.size()));
    } else if (old) {
      const NativeTable table = mysql::decode_native_table(old->native);
      schema_.by_name.erase(scope.key(table.name));
      schema_.by_id.erase(table.id);
    }
  }
  for (const std::string& key : keys) {
    const DefinitionPtr now = catalog.definitions().get(key);
    if (now && key.starts_with(kDatabasePrefix)) {
      schema_.databases.set(key.substr(kDatabasePrefix.size()), now->native);
    } else if (now) {
      const auto table = std::make_shared<const NativeTable>(mysql::decode_native_table(now->native));
      schema_.by_name.set(scope.key(table->name), table);
      schema_.by_id.set(table->id, table);
    }
  }
  catalog_ = catalog;
  return schema_;
}

CatalogChange catalog_change_of(const SchemaEdit& edit, const Catalog& catalog, const SourceDialect& dialect,
                                const ServerFacts& server) {
  CatalogChange change;
  const Schema& schema = edit.schema();
  for (const std::string& name : schema.databases.differing_keys(edit.before().databases)) {
    const std::string key = std::string(kDatabasePrefix) + name;
    schema.databases.contains(name)
        ? change.defined.push_back({.key = key, .native = schema.databases.at(name), .dialect = dialect})
        : change.dropped.push_back(key);
  }
  for (const TableId id : schema.by_id.differing_keys(edit.before().by_id)) {
    const NativeTablePtr old = edit.before().by_id.get(id);
    const NativeTablePtr now = schema.by_id.get(id);
    if (old && (!now || definition_key(*now) != definition_key(*old))) change.dropped.push_back(definition_key(*old));
  }
  for (const NativeTablePtr& table : tables_to_describe(edit)) {
    if (!table->shadow_of.empty()) {
      change.defined.push_back(shadow_definition(*table, dialect));
      continue;
    }
    change.defined.push_back(
        {table_key(table->id), mysql::encode_native_table(*table), describe_table(*table, edit, server), dialect});
    set_missing_values(*change.defined.back().table, edit, catalog);
    // A table that cannot be replicated must be asked for, so that its load can say why.
    if (edit.notes().born.contains(table->id) && !is_reloaded(edit, table->id) && obstacle_of(*table).empty()) {
      change.born.push_back(table->id);
    }
  }
  for (const auto* reasons : {&edit.notes().rewritten, &edit.notes().stale}) {
    for (const auto& [id, reason] : *reasons) {
      if (schema.by_id.contains(id) && std::ranges::count(change.rewritten, id) == 0) change.rewritten.push_back(id);
    }
  }
  return change;
}

void log_reloads(const SchemaEdit& edit) {
  std::map<TableId, std::string> reasons = edit.notes().stale;
  reasons.insert(edit.notes().rewritten.begin(), edit.notes().rewritten.end());
  for (const auto& [id, reason] : reasons) {
    if (const NativeTablePtr table = edit.schema().by_id.get(id))
      log::info("{} loads again: {}", table->name.text(), reason);
  }
}

std::vector<ValueFormat> formats_of(const Definition& definition) {
  std::vector<ValueFormat> formats;
  for (const NativeColumn& column : mysql::decode_native_table(definition.native).columns) {
    formats.push_back(format_of(mysql::type_sql(column.type), column.type.charset));
  }
  return formats;
}

NativeMasker catalog_masker() {
  return [](const Definition& masked, const std::vector<ColumnId>& columns) {
    NativeTable table = mysql::decode_native_table(masked.native);
    for (NativeColumn& column : table.columns) {
      if (std::ranges::count(columns, column.id) == 0) continue;
      drop_default(column);
      column.not_null = masked.table->column(column.id)->not_null;
    }
    return mysql::encode_native_table(table);
  };
}

}  // namespace fanlog::mysql_source
