#include "origin/cascade/cascade_state.h"

#include <algorithm>

#include "support/bytes.h"

namespace fanlog {
namespace {

void put_column_ids(std::string& bytes, const std::vector<ColumnId>& ids) {
  put_varint(bytes, ids.size());
  for (const ColumnId id : ids) put_varint(bytes, id);
}

std::vector<ColumnId> take_column_ids(ByteReader& reader) {
  std::vector<ColumnId> ids;
  for (uint64_t count = reader.varint(); count > 0; --count) ids.emplace_back(reader.varint());
  return ids;
}

}  // namespace

bool ChildSpec::serves(const ChildSpec& wanted) const {
  if (key != wanted.key || references != wanted.references) return false;
  // Rows without a key are told apart by all their values.
  if (key.empty()) return columns == wanted.columns;
  return columns.empty() || (!wanted.columns.empty() && std::ranges::includes(columns, wanted.columns));
}

std::string encode_child_index(TableId table, const ChildIndex& index) {
  std::string bytes;
  put_varint(bytes, table);
  put_varint(bytes, index.id);
  put_column_ids(bytes, index.spec.key);
  put_column_ids(bytes, index.spec.columns);
  for (const ChildSpec::Reference& reference : index.spec.references) {
    put_varint(bytes, reference.size());
    for (const auto& [column, match] : reference) {
      put_varint(bytes, column);
      bytes += static_cast<char>(match);
    }
  }
  return bytes;
}

std::pair<TableId, ChildIndex> decode_child_index(std::string_view bytes) {
  ByteReader reader(bytes);
  const TableId table(reader.varint());
  ChildIndex index{.id = IndexId(reader.varint()), .stage = ChildIndex::Stage::Ready};
  index.spec.key = take_column_ids(reader);
  index.spec.columns = take_column_ids(reader);
  while (!reader.done()) {
    ChildSpec::Reference& reference = index.spec.references.emplace_back();
    for (uint64_t count = reader.varint(); count > 0; --count) {
      const ColumnId column(reader.varint());
      reference.emplace_back(column, static_cast<KeyMatch>(reader.byte()));
    }
  }
  return {table, std::move(index)};
}

}  // namespace fanlog
