#include <algorithm>

#include "origin/mysql/ddl/table_elements.h"
#include "scheme/value.h"
#include "support/error.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

std::vector<std::string> parse_names(Cursor list) {
  std::vector<std::string> names;
  for (Cursor& item : list.split()) names.push_back(item.name());
  return names;
}

ReferentialAction parse_action(Cursor& at) {
  if (at.accept("cascade")) return ReferentialAction::Cascade;
  if (at.accept("set null")) return ReferentialAction::SetNull;
  // InnoDB treats SET DEFAULT as RESTRICT.
  if (!at.accept("restrict") && !at.accept("no action")) at.expect("set default");
  return ReferentialAction::None;
}

std::optional<NativeIndex::Kind> accept_index_kind(Cursor& at) {
  using Kind = NativeIndex::Kind;
  if (at.accept("primary key")) return Kind::Primary;
  if (at.accept_any("index key")) return Kind::Plain;
  const bool is_vector = at.is_at("vector") && is_among(at.peek(1).keyword, "index key (");
  if (!is_vector && !at.is_at_any("unique fulltext spatial")) return std::nullopt;
  const std::string& word = at.take().keyword;
  at.accept_any("index key");
  return is_vector            ? Kind::Vector
         : word == "unique"   ? Kind::Unique
         : word == "fulltext" ? Kind::Fulltext
                              : Kind::Spatial;
}

// Takes what lies between the kind of a key and its columns.
void parse_key_name(Cursor& at, std::string& name, bool& is_optional) {
  is_optional = at.accept("if not exists") || is_optional;
  if (!at.is_at_any("( using")) name = at.name();
  while (!at.is_at("(")) at.take();
}

ColumnId id_of(const NativeTable& table, const std::string& name) {
  const NativeColumn* column = find_named(table.columns, name);
  if (column == nullptr) throw Error("a key has the column {}, which is not known", name);
  return column->id;
}

std::string free_index_name(const NativeTable& table, const std::string& column) {
  const std::string base = column.empty() ? "functional_index" : column;
  std::string name = base;
  for (int number = 2; is_same_name(name, "primary") || find_named(table.indexes, name) != nullptr; ++number) {
    name = fmt::format("{}_{}", base, number);
  }
  return name;
}

std::string free_foreign_key_name(const NativeTable& table) {
  const std::string prefix = table.name.name + "_ibfk_";
  uint64_t highest = 0;
  for (const NativeForeignKey& key : table.foreign_keys) {
    if (std::string_view rest = key.name; ascii::skip(rest, prefix)) {
      highest = std::max<uint64_t>(highest, value::parse_number<uint32_t>(rest).value_or(0));
    }
  }
  return prefix + std::to_string(highest + 1);
}

bool begins_with(const NativeIndex& index, const std::vector<NativeIndex::Part>& parts) {
  const auto is_alike = [](const NativeIndex::Part& one, const NativeIndex::Part& other) {
    return one.column == other.column && one.prefix == other.prefix;
  };
  return index.kind <= NativeIndex::Kind::Primary && index.parts.size() >= parts.size() &&
         std::equal(parts.begin(), parts.end(), index.parts.begin(), is_alike);
}

void add_index(NativeTable& table, IndexClause clause) {
  NativeIndex& index = clause.index;
  const bool is_primary = index.kind == NativeIndex::Kind::Primary;
  if (is_primary) index.name = "PRIMARY";
  if (clause.is_optional && find_named(table.indexes, index.name.empty() ? clause.columns[0] : index.name) != nullptr) {
    return;
  }
  for (size_t i = 0; i < index.parts.size(); ++i) {
    if (clause.columns[i].empty()) continue;
    index.parts[i].column = id_of(table, clause.columns[i]);
    NativeColumn& column = *find_named(table.columns, clause.columns[i]);
    column.not_null = column.not_null || is_primary;
    if (i == 0) clause.columns[0] = column.name;
    if (column.type.size == index.parts[i].prefix) index.parts[i].prefix = 0;
  }
  std::erase_if(table.indexes,
                [&](const NativeIndex& other) { return other.is_implicit && begins_with(index, other.parts); });
  if (index.name.empty()) index.name = free_index_name(table, clause.columns[0]);
  std::erase_if(table.indexes, [&](const NativeIndex& other) { return is_same_name(other.name, index.name); });
  table.indexes.push_back(std::move(index));
}

void add_foreign_key(NativeTable& table, ForeignKeyClause clause) {
  NativeForeignKey& key = clause.key;
  if (clause.is_optional && find_named(table.foreign_keys, key.name) != nullptr) return;
  NativeIndex wanted{.name = key.name.empty() ? clause.index_name : key.name, .is_implicit = true};
  for (const std::string& name : clause.columns) {
    wanted.parts.push_back({.column = key.columns.emplace_back(id_of(table, name))});
  }
  // The index of an earlier key on the same columns makes way for the new key's.
  const auto serves_key = [&](const NativeIndex& index) {
    return begins_with(index, wanted.parts) && (!index.is_implicit || index.parts.size() > wanted.parts.size());
  };
  if (std::ranges::none_of(table.indexes, serves_key)) add_index(table, {std::move(wanted), clause.columns});
  // The other engines accept a foreign key, and keep only its index.
  if (table.engine != "innodb" && !table.engine.starts_with("ndb")) return;
  if (key.name.empty()) key.name = free_foreign_key_name(table);
  if (key.parent.schema.empty()) key.parent.schema = table.name.schema;
  table.foreign_keys.push_back(std::move(key));
}

}  // namespace

bool is_same_name(std::string_view one, std::string_view other) {
  return one.size() == other.size() && (one == other || ascii::lower(one) == ascii::lower(other));
}

TableName parse_table_name(Cursor& at, const std::string& default_database) {
  at.accept(".");
  std::string first = at.name();
  if (!at.accept(".")) return {default_database, std::move(first)};
  return {std::move(first), at.name()};
}

void parse_index_parts(Cursor list, IndexClause& clause) {
  for (Cursor& item : list.split()) {
    // MariaDB lets a unique key end with a period, which is no column, and makes the rest repeat.
    if (item.has("without overlaps")) {
      clause.index.kind = NativeIndex::Kind::Plain;
      continue;
    }
    NativeIndex::Part& part = clause.index.parts.emplace_back();
    clause.columns.push_back(item.is_at("(") ? "" : item.name());
    if (!clause.columns.back().empty() && item.is_at("(")) part.prefix = item.group().number();
    part.is_descending = item.has("desc");
  }
  if (clause.columns.empty()) throw Error("an index has no column");
}

void parse_reference(Cursor& at, NativeForeignKey& key) {
  key.parent = parse_table_name(at, "");
  if (at.is_at("(")) key.parent_columns = parse_names(at.group());
  if (at.accept("match")) at.take();
  while (at.is_at("on delete") || (at.is_at("on update") && is_among(at.peek(2).keyword, "cascade set restrict no"))) {
    at.take();
    ReferentialAction& action = at.take().keyword == "delete" ? key.on_delete : key.on_update;
    action = parse_action(at);
  }
  if (key.parent_columns.empty()) throw Error("a foreign key does not name its parent's columns");
}

bool parse_key(Cursor at, KeyClauses& keys) {
  std::string name;
  bool is_optional = false;
  const bool is_constraint = at.accept("constraint");
  if (is_constraint) {
    is_optional = at.accept("if not exists");
    if (!at.is_at_any("primary unique foreign check")) name = at.name();
  }
  if (at.is_at("check") || at.is_at("period for") || at.is_at("period if not exists")) return true;
  if (at.accept("foreign key")) {
    ForeignKeyClause clause{.key = {.name = name}, .is_optional = is_optional};
    parse_key_name(at, clause.index_name, clause.is_optional);
    clause.columns = parse_names(at.group());
    at.expect("references");
    parse_reference(at, clause.key);
    at.expect_end();
    if (clause.columns.size() != clause.key.parent_columns.size())
      throw Error("a foreign key's columns do not pair up");
    keys.foreign_keys.push_back(std::move(clause));
    return true;
  }
  const std::optional<NativeIndex::Kind> kind = accept_index_kind(at);
  if (!kind && is_constraint) at.refuse();
  if (!kind) return false;
  IndexClause clause{.index = {.name = name, .kind = *kind}, .is_optional = is_optional};
  parse_key_name(at, clause.index.name, clause.is_optional);
  parse_index_parts(at.group(), clause);
  keys.indexes.push_back(std::move(clause));
  return true;
}

void add_keys(NativeTable& table, KeyClauses keys) {
  for (IndexClause& clause : keys.indexes) add_index(table, std::move(clause));
  for (ForeignKeyClause& clause : keys.foreign_keys) add_foreign_key(table, std::move(clause));
}

}  // namespace fanlog::mysql_source
