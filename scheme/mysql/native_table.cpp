#include "scheme/mysql/native_table.h"

#include <algorithm>

#include "scheme/capnp_bytes.h"
#include "scheme/mysql/native_table.capnp.h"

namespace fanlog::mysql {
namespace {

constexpr size_t kMaxNativeTableBytes = size_t{64} << 20U;

void write_name(wire::Name::Builder out, const TableName& name) {
  out.setSchema(as_text(name.schema));
  out.setName(as_text(name.name));
}

TableName read_name(wire::Name::Reader in) { return {to_string(in.getSchema()), to_string(in.getName())}; }

void write_type(wire::Type::Builder out, const NativeType& type) {
  out.setName(as_text(type.name));
  if (type.size) out.setSize(*type.size);
  if (type.scale) out.setScale(*type.scale);
  out.setIsUnsigned(type.is_unsigned);
  out.setIsZerofill(type.is_zerofill);
  write_texts(out.initLabels(type.labels.size()), type.labels);
  out.setHasDoubtfulLabels(type.has_doubtful_labels);
  out.setCharset(as_text(type.charset));
  out.setCollation(as_text(type.collation));
}

NativeType read_type(wire::Type::Reader in) {
  NativeType type{.name = to_string(in.getName()),
                  .is_unsigned = in.getIsUnsigned(),
                  .is_zerofill = in.getIsZerofill(),
                  .labels = read_texts(in.getLabels()),
                  .has_doubtful_labels = in.getHasDoubtfulLabels(),
                  .charset = to_string(in.getCharset()),
                  .collation = to_string(in.getCollation())};
  if (in.getSize() >= 0) type.size = static_cast<uint32_t>(in.getSize());
  if (in.getScale() >= 0) type.scale = static_cast<uint32_t>(in.getScale());
  return type;
}

void write_column(wire::Column::Builder out, const NativeColumn& column) {
  out.setId(column.id);
  out.setName(as_text(column.name));
  write_type(out.initType(), column.type);
  out.setNotNull(column.not_null);
  out.setDefaultKind(static_cast<uint16_t>(column.default_kind));
  out.setDefaultValue(as_data(column.default_value));
  out.setDefaultExpression(as_text(column.default_expression));
  out.setIsStampedOnUpdate(column.is_stamped_on_update);
  out.setGenerated(static_cast<uint8_t>(column.generated));
  out.setGenerationExpression(as_text(column.generation_expression));
  out.setIsInvisible(column.is_invisible);
  write_texts(out.initFormerNames(column.former_names.size()), column.former_names);
  write_texts(out.initPossibleSources(column.possible_sources.size()), column.possible_sources);
}

NativeColumn read_column(wire::Column::Reader in) {
  return {.id = ColumnId(in.getId()),
          .name = to_string(in.getName()),
          .type = read_type(in.getType()),
          .not_null = in.getNotNull(),
          .default_kind = static_cast<DefaultKind>(in.getDefaultKind()),
          .default_value = to_string(in.getDefaultValue()),
          .default_expression = to_string(in.getDefaultExpression()),
          .is_stamped_on_update = in.getIsStampedOnUpdate(),
          .generated = static_cast<NativeColumn::Generated>(in.getGenerated()),
          .generation_expression = to_string(in.getGenerationExpression()),
          .is_invisible = in.getIsInvisible(),
          .former_names = read_texts(in.getFormerNames()),
          .possible_sources = read_texts(in.getPossibleSources())};
}

void write_part(wire::Index::Part::Builder out, const NativeIndex::Part& part) {
  out.setColumn(part.column);
  out.setPrefix(part.prefix);
  out.setIsDescending(part.is_descending);
}

NativeIndex::Part read_part(wire::Index::Part::Reader in) {
  return {ColumnId(in.getColumn()), in.getPrefix(), in.getIsDescending()};
}

void write_index(wire::Index::Builder out, const NativeIndex& index) {
  out.setName(as_text(index.name));
  out.setKind(static_cast<uint8_t>(index.kind));
  write_list(out.initParts(index.parts.size()), index.parts, write_part);
  out.setIsImplicit(index.is_implicit);
}

NativeIndex read_index(wire::Index::Reader in) {
  return {to_string(in.getName()), static_cast<NativeIndex::Kind>(in.getKind()), read_list(in.getParts(), read_part),
          in.getIsImplicit()};
}

void write_foreign_key(wire::ForeignKey::Builder out, const NativeForeignKey& key) {
  out.setName(as_text(key.name));
  out.setColumns(as_list(key.columns));
  write_name(out.initParent(), key.parent);
  write_texts(out.initParentColumns(key.parent_columns.size()), key.parent_columns);
  out.setOnDelete(static_cast<uint8_t>(key.on_delete));
  out.setOnUpdate(static_cast<uint8_t>(key.on_update));
  out.setHasRenamedParentColumn(key.has_renamed_parent_column);
}

NativeForeignKey read_foreign_key(wire::ForeignKey::Reader in) {
  return {.name = to_string(in.getName()),
          .columns = read_numbers<ColumnId>(in.getColumns()),
          .parent = read_name(in.getParent()),
          .parent_columns = read_texts(in.getParentColumns()),
          .on_delete = static_cast<ReferentialAction>(in.getOnDelete()),
          .on_update = static_cast<ReferentialAction>(in.getOnUpdate()),
          .has_renamed_parent_column = in.getHasRenamedParentColumn()};
}

void append_label(std::string& sql, const std::string& label) {
  sql += '\'';
  for (const char letter : label) {
    if (letter == '\'' || letter == '\\') sql += letter;
    letter == '\0' ? sql += "\\0" : sql += letter;
  }
  sql += '\'';
}

}  // namespace

const NativeColumn* NativeTable::column(ColumnId wanted) const {
  const auto found = std::ranges::find(columns, wanted, &NativeColumn::id);
  return found == columns.end() ? nullptr : &*found;
}

const NativeIndex* NativeTable::primary_key() const {
  const auto found = std::ranges::find(indexes, NativeIndex::Kind::Primary, &NativeIndex::kind);
  return found == indexes.end() ? nullptr : &*found;
}

std::string encode_native_table(const NativeTable& table) {
  return write_message<wire::Table>([&](wire::Table::Builder out) {
    out.setId(table.id);
    write_name(out.initName(), table.name);
    write_list(out.initColumns(table.columns.size()), table.columns, write_column);
    write_list(out.initIndexes(table.indexes.size()), table.indexes, write_index);
    write_list(out.initForeignKeys(table.foreign_keys.size()), table.foreign_keys, write_foreign_key);
    out.setEngine(as_text(table.engine));
    out.setCollation(as_text(table.collation));
    out.setIsSystemVersioned(table.is_system_versioned);
    out.setNextColumnId(table.next_column_id);
    write_list(out.initFormerNames(table.former_names.size()), table.former_names, write_name);
    write_list(out.initPossibleNames(table.possible_names.size()), table.possible_names, write_name);
    out.setShadowOf(as_text(table.shadow_of));
    out.setInheritedBelow(table.inherited_below);
  });
}

NativeTable decode_native_table(std::string_view native) {
  return read_message<wire::Table>(native, kMaxNativeTableBytes, [](wire::Table::Reader in) {
    return NativeTable{.id = TableId(in.getId()),
                       .name = read_name(in.getName()),
                       .columns = read_list(in.getColumns(), read_column),
                       .indexes = read_list(in.getIndexes(), read_index),
                       .foreign_keys = read_list(in.getForeignKeys(), read_foreign_key),
                       .engine = to_string(in.getEngine()),
                       .collation = to_string(in.getCollation()),
                       .is_system_versioned = in.getIsSystemVersioned(),
                       .next_column_id = ColumnId(in.getNextColumnId()),
                       .former_names = read_list(in.getFormerNames(), read_name),
                       .possible_names = read_list(in.getPossibleNames(), read_name),
                       .shadow_of = to_string(in.getShadowOf()),
                       .inherited_below = ColumnId(in.getInheritedBelow())};
  });
}

std::string type_sql(const NativeType& type) {
  std::string sql = type.name;
  for (const std::string& label : type.labels) append_label(sql += &label == type.labels.data() ? '(' : ',', label);
  if (type.size) sql += '(' + std::to_string(*type.size);
  if (type.size && type.scale) sql += ',' + std::to_string(*type.scale);
  if (type.size || !type.labels.empty()) sql += ')';
  if (type.is_unsigned) sql += " unsigned";
  if (type.is_zerofill) sql += " zerofill";
  return sql;
}

}  // namespace fanlog::mysql
