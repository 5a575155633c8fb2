#include "origin/mysql/catalog/describe.h"

#include <algorithm>

#include "origin/mysql/ddl/lineage.h"
#include "origin/mysql/ddl/table_elements.h"

namespace fanlog::mysql_source {
namespace {

constexpr uint16_t kDigitsOfUnsignedBigint = 20;

void describe_text(const NativeType& type, Column& column) {
  const bool is_utf8 = is_among(type.charset, "utf8mb3 utf8mb4 ascii");
  // The labels of a binary ENUM are bytes, which the catalog may show otherwise than a row has them.
  const bool has_known_labels = !type.has_doubtful_labels && type.charset != "binary";
  column.kind = type.name == "enum" && has_known_labels ? ValueKind::Enum : ValueKind::Text;
  // Text may hold a zero byte, and an ENUM the empty text that stands for an invalid value.
  column.details.has_extended_values = true;
  if (column.kind == ValueKind::Enum) column.labels = type.labels;
  if (!is_text(type)) return;
  column.details.length = type.size;
  if (!type.size) column.details.max_bytes = std::min<uint64_t>(lob_bytes(type) * (is_utf8 ? 1 : 3), UINT32_MAX);
  column.order = is_utf8 && type.collation.ends_with("_bin") ? TextOrder::Bytewise : TextOrder::Collated;
}

void describe_time(const NativeType& type, Column& column) {
  column.kind = type.name == "date"       ? ValueKind::Date
                : type.name == "time"     ? ValueKind::Time
                : type.name == "datetime" ? ValueKind::Timestamp
                                          : ValueKind::UtcTimestamp;
  column.details.has_extended_values = true;
  if (column.kind != ValueKind::Date) column.details.scale = type.size.value_or(0);
}

void describe_type(const NativeType& type, Column& column) {
  TypeDetails& details = column.details;
  if (const unsigned bits = type.name == "year" ? 16 : integer_bits(type); bits != 0) {
    details.bits = bits;
    details.is_unsigned = type.is_unsigned;
    column.kind = bits == 64 && type.is_unsigned ? ValueKind::Decimal : ValueKind::Integer;
    if (column.kind != ValueKind::Decimal) return;
    details.precision = kDigitsOfUnsignedBigint;
    details.scale = 0;
  } else if (type.name == "decimal") {
    column.kind = ValueKind::Decimal;
    details.precision = type.size;
    details.scale = type.scale;
  } else if (is_among(type.name, "float double")) {
    column.kind = type.name == "float" ? ValueKind::Float32 : ValueKind::Float64;
  } else if (is_among(type.name, "date time datetime timestamp")) {
    describe_time(type, column);
  } else if (is_binary(type) || is_geometry(type) || is_among(type.name, "bit vector")) {
    column.kind = ValueKind::Bytes;
    if (type.name == "bit") details.max_bytes = (type.size.value_or(1) + 7) / 8;
    if (is_binary(type)) details.max_bytes = type.size ? *type.size : lob_bytes(type);
  } else if (is_text(type) || has_labels(type)) {
    describe_text(type, column);
  } else if (is_among(type.name, "json uuid inet4 inet6")) {
    column.kind = type.name == "json" ? ValueKind::Json : type.name == "uuid" ? ValueKind::Uuid : ValueKind::Text;
  }
}

Column describe_column(const NativeColumn& native) {
  Column column{.id = native.id,
                .name = native.name,
                .former_names = native.former_names,
                .type = mysql::type_sql(native.type),
                .not_null = native.not_null,
                .default_kind = native.default_kind,
                .default_value = native.default_value,
                .possible_sources = native.possible_sources};
  describe_type(native.type, column);
  return column;
}

bool is_unique(const NativeIndex& index) {
  return index.kind == NativeIndex::Kind::Primary || index.kind == NativeIndex::Kind::Unique;
}

// It is empty if a part is an expression.
std::vector<ColumnId> columns_of(const NativeIndex& index) {
  std::vector<ColumnId> ids;
  for (const NativeIndex::Part& part : index.parts) {
    if (part.column == 0) return {};
    ids.push_back(part.column);
  }
  return ids;
}

// Without a primary key, the choice among unique indexes rests on nothing that the server may name or order otherwise.
std::vector<ColumnId> key_of(const NativeTable& table) {
  if (const NativeIndex* primary = table.primary_key()) return columns_of(*primary);
  std::vector<ColumnId> key;
  for (const NativeIndex& index : table.indexes) {
    const std::vector<ColumnId> ids = columns_of(index);
    const bool identifies = is_unique(index) && !ids.empty() && std::ranges::all_of(ids, [&](ColumnId id) {
                              return table.column(id) != nullptr && table.column(id)->not_null;
                            });
    if (identifies && (key.empty() || std::pair(ids.size(), ids) < std::pair(key.size(), key))) key = ids;
  }
  return key;
}

bool is_unique_in(const NativeTable& table, const std::vector<ColumnId>& columns) {
  return std::ranges::any_of(table.indexes, [&](const NativeIndex& index) {
    const std::vector<ColumnId> ids = columns_of(index);
    return is_unique(index) && !ids.empty() &&
           std::ranges::all_of(ids, [&](ColumnId id) { return std::ranges::count(columns, id) > 0; });
  });
}

// InnoDB compares and copies stored bytes, whose texts agree only between types that pad and number alike.
KeyMatch match_between(const NativeType& child, const NativeType& parent) {
  const bool has_any_size = integer_bits(child) != 0 || is_among(child.name, "char varchar varbinary");
  if (child.name != parent.name || !(has_any_size || stores_alike(child, parent))) return KeyMatch::Unknown;
  return is_text(child) ? match_of_collation(child.collation) : KeyMatch::Exact;
}

// An action that updates the key's columns changes the generated columns that read them too.
bool changes_generated_column(const NativeTable& table, const NativeForeignKey& key) {
  if (key.on_delete != ReferentialAction::SetNull && key.on_update == ReferentialAction::None) return false;
  return std::ranges::any_of(table.columns, [&](const NativeColumn& column) {
    return std::ranges::any_of(columns_read_by(column, table),
                               [&](ColumnId id) { return std::ranges::count(key.columns, id) > 0; });
  });
}

void describe_foreign_key(const NativeTable& native, const NativeForeignKey& key, const SchemaEdit& edit,
                          const ServerFacts& server, Table& table) {
  const NativeTablePtr parent = edit.find(key.parent);
  CascadingKey described{{key.name, key.columns}, key.on_delete, key.on_update};
  const bool is_opaque = changes_generated_column(native, key) || may_be_dormant(key, server.is_mariadb);
  bool is_linked = parent && parent->shadow_of.empty();
  for (size_t i = 0; i < key.columns.size(); ++i) {
    const NativeColumn* own = native.column(key.columns[i]);
    const NativeColumn* theirs =
        parent && i < key.parent_columns.size() ? find_named(parent->columns, key.parent_columns[i]) : nullptr;
    if (own == nullptr) return;
    is_linked = is_linked && theirs != nullptr;
    if (is_linked) described.key.parent_columns.push_back(theirs->id);
    described.matches.push_back(is_opaque ? KeyMatch::Unknown
                                          : match_between(own->type, theirs != nullptr ? theirs->type : own->type));
  }
  if (is_linked) described.key.parent = parent->id;
  if (!is_linked) described.key.parent_columns.clear();
  if (is_linked && is_unique_in(*parent, described.key.parent_columns)) table.foreign_keys.push_back(described.key);
  if (changes_children(key) && !server.logs_cascades) table.cascading_keys.push_back(std::move(described));
}

}  // namespace

Table describe_table(const NativeTable& table, const SchemaEdit& edit, const ServerFacts& server) {
  Table described{.id = table.id,
                  .name = table.name,
                  .former_names = table.former_names,
                  .key = key_of(table),
                  .logs_old_rows = true,
                  .former_ancestors = table.possible_names};
  for (const NativeColumn& column : table.columns) described.columns.push_back(describe_column(column));
  for (const NativeIndex& index : table.indexes) {
    const bool is_plain = index.kind == NativeIndex::Kind::Plain || index.kind == NativeIndex::Kind::Unique;
    const bool is_whole = std::ranges::all_of(index.parts, [&](const NativeIndex::Part& part) {
      const NativeColumn* column = table.column(part.column);
      return part.prefix == 0 && column != nullptr && lob_bytes(column->type) == 0;
    });
    if (is_plain && is_whole) described.indexes.push_back({index.name, columns_of(index), is_unique(index)});
  }
  for (const NativeForeignKey& key : table.foreign_keys) describe_foreign_key(table, key, edit, server, described);
  return described;
}

bool may_be_dormant(const mysql::NativeForeignKey& key, bool is_mariadb) {
  return key.has_renamed_parent_column && !is_mariadb;
}

std::string obstacle_of(const NativeTable& table) {
  if (table.is_system_versioned) return "it is system-versioned";
  if (is_among(table.engine, "blackhole federated federatedx mrg_myisam merge connect spider sphinx oqgraph")) {
    return fmt::format("its engine is {}, whose rows the binary log does not follow", table.engine);
  }
  for (const NativeColumn& column : table.columns) {
    if (!is_known(column.type)) {
      return fmt::format("column {} has the type {}, which is not known", column.name, column.type.name);
    }
  }
  return "";
}

}  // namespace fanlog::mysql_source
