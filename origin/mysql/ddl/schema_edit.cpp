#include "origin/mysql/ddl/schema_edit.h"

#include <algorithm>

#include "origin/mysql/ddl/lineage.h"
#include "origin/mysql/ddl/tokens.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {

TableName NameScope::stored(TableName name) const {
  if (lower_case_names != 1) return name;
  return {ascii::lower(name.schema), ascii::lower(name.name)};
}

std::string NameScope::key(const TableName& name) const {
  const std::string both = name.schema + '\0' + name.name;
  return lower_case_names == 0 ? both : ascii::lower(both);
}

bool NameScope::covers(const TableName& name) const {
  // A database that is also a target holds these.
  if (name.name.starts_with("_fanlog_")) return false;
  if (!database.empty()) return key({name.schema, ""}) == key({database, ""});
  return !name.schema.empty() && !is_among(name.schema, "mysql sys information_schema performance_schema");
}

std::vector<NativeTablePtr> SchemaEdit::children_of(const TableName& name) const {
  const std::string key = scope_.key(name);
  const auto points_there = [&](const NativeForeignKey& each) {
    return each.parent.name.size() == name.name.size() && scope_.key(each.parent) == key;
  };
  std::vector<NativeTablePtr> children;
  for (const auto& [id, table] : schema_.by_id) {
    if (std::ranges::any_of(table->foreign_keys, points_there)) children.push_back(table);
  }
  return children;
}

// Targets put ids into the names of their own tables, so an id is kept short.
TableId SchemaEdit::new_id(const TableName& name) const {
  const Hash hash = hash_of(fmt::format("{} {}", salt_, scope_.key(name)));
  TableId id(ByteReader(view(hash)).big_endian<uint32_t>());
  while (id == 0 || before_.by_id.contains(id) || schema_.by_id.contains(id)) ++id;
  return id;
}

void SchemaEdit::put(NativeTable table) {
  for (NativeForeignKey& key : table.foreign_keys) key.parent = scope_.stored(std::move(key.parent));
  note_computed_columns(table);
  // The server has an order of its own. With one that is fixed, its catalog agrees with what the statements told.
  std::ranges::sort(table.indexes, {}, &NativeIndex::name);
  std::ranges::sort(table.foreign_keys, {}, &NativeForeignKey::name);
  if (const NativeTablePtr known = find(table.name); known && *known == table) return touch(table.name);
  drop(table.name);
  const auto shared = std::make_shared<const NativeTable>(std::move(table));
  schema_.by_name.set(scope_.key(shared->name), shared);
  schema_.by_id.set(shared->id, shared);
}

void SchemaEdit::drop(const TableName& name) {
  touch(name);
  const NativeTablePtr table = find(name);
  if (!table) return;
  schema_.by_name.erase(scope_.key(name));
  schema_.by_id.erase(table->id);
}

void SchemaEdit::set_database(const std::string& name, const std::string& collation) {
  if (!scope_.covers({name, ""})) return;
  touch({name, ""});
  collation.empty() ? schema_.databases.erase(name) : schema_.databases.set(name, collation);
}

void SchemaEdit::touch(const TableName& name) {
  if (scope_.covers(name)) notes_.touched.emplace(scope_.key(name), name);
}

void SchemaEdit::rewrite(const TableName& name, const std::string& reason) {
  const NativeTablePtr table = find(name);
  if (table && table->shadow_of.empty()) notes_.rewritten.emplace(table->id, reason);
}

void SchemaEdit::doubt(const TableName& name, const std::string& reason) {
  if (!scope_.covers(name)) return;
  touch(name);
  notes_.needed.emplace(scope_.key(name), name);
  const NativeTablePtr table = find(name);
  if (table && table->shadow_of.empty()) notes_.stale.emplace(table->id, reason);
}

}  // namespace fanlog::mysql_source
