#include "origin/follow/follow_index.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "origin/follow/store_keys.h"
#include "support/error.h"

namespace fanlog {
namespace {

// The byte after an index's id.
constexpr char kJournal = 'j';
constexpr char kRows = 'r';

std::string key_with_id(char section, IndexId id) {
  std::string key(1, section);
  put_big_endian(key, id.value());
  return key;
}

KeyRange keys_after(const std::string& prefix, char next) {
  return {prefix + next, prefix + static_cast<char>(next + 1)};
}

std::vector<std::pair<ColumnId, Reading>> key_columns(const std::vector<Field>& fields) {
  std::vector<std::pair<ColumnId, Reading>> key;
  key.reserve(fields.size());
  for (const Field& field : fields) key.emplace_back(field.column->id, field.reading);
  return key;
}

void add_read_columns(const Predicate& condition, std::set<ColumnId>& columns) {
  for (const Field& field : condition.fields) columns.insert(field.column->id);
  for (const Predicate& part : condition.parts) add_read_columns(part, columns);
}

bool concerns(const IndexSpec& spec, ColumnId column) {
  return spec.kind == IndexSpec::Kind::Children || std::ranges::count(spec.columns, column) > 0 ||
         std::ranges::any_of(spec.key, [&](const auto& part) { return part.first == column; });
}

// The source prints a number in one way but for the zeros at the end of its fraction. Unlike a sort key, this text
// keeps rising integers together in the store.
std::string_view without_padding(std::string_view number) {
  if (number.find('.') == std::string_view::npos) return number;
  while (number.ends_with('0')) number.remove_suffix(1);
  if (number.ends_with('.')) number.remove_suffix(1);
  return number;
}

}  // namespace

IndexSpec IndexSpec::of_children(const TableView& view) {
  return {view.id(), Kind::Children, key_columns(view.follow->key), view.table().key};
}

IndexSpec IndexSpec::of_parents(const ParentLink::Parent& parent) {
  const TableView& view = *parent.view;
  std::set<ColumnId> columns;
  if (view.filter) add_read_columns(view.filter->condition(), columns);
  if (view.follow) {
    for (const Field& field : view.follow->key) columns.insert(field.column->id);
  }
  return {view.id(), Kind::Parents, key_columns(parent.key), {columns.begin(), columns.end()}};
}

bool IndexSpec::operator<(const IndexSpec& other) const {
  return std::tie(table, kind, key, columns) < std::tie(other.table, other.kind, other.key, other.columns);
}

bool FollowIndex::adopt(DefinitionPtr next) {
  std::map<ColumnId, KnownColumn> present;
  for (const Column& column : next->table->columns) {
    if (!concerns(spec, column.id)) continue;
    // A generated column can become an ordinary one, and keep the values that no stored row has.
    const KnownColumn now{column.sent ? "sent " + column.text_form : "", column.missing_value};
    const auto known = columns.find(column.id);
    if (known != columns.end() && known->second.text_form != now.text_form) return false;
    present[column.id] = known != columns.end() ? known->second : now;
  }
  if (spec.counts_copies() && !columns.empty() && present != columns) return false;
  columns = std::move(present);
  definition = std::move(next);
  return true;
}

KeyRange FollowIndex::descriptions() { return keys_after("", store_keys::kDescriptions); }

KeyRange FollowIndex::all_contents() { return keys_after("", store_keys::kContents); }

IndexId FollowIndex::id_in(std::string_view key) { return IndexId(ByteReader(key.substr(1)).big_endian<uint32_t>()); }

KeyRange FollowIndex::contents(IndexId id) {
  return {key_with_id(store_keys::kContents, id), key_with_id(store_keys::kContents, id + 1)};
}

std::string FollowIndex::description_key() const { return key_with_id(store_keys::kDescriptions, id); }

KeyRange FollowIndex::rows() const { return keys_after(key_with_id(store_keys::kContents, id), kRows); }

KeyRange FollowIndex::journal(uint64_t first, uint64_t end) const {
  const std::string prefix = key_with_id(store_keys::kContents, id) + kJournal;
  KeyRange range{prefix, prefix};
  put_big_endian(range.first, first);
  put_big_endian(range.end, end);
  return range;
}

std::string encode_index(const FollowIndex& index) {
  std::string bytes;
  put_varint(bytes, index.id);
  put_varint(bytes, index.spec.table);
  bytes += {static_cast<char>(index.spec.kind), static_cast<char>(index.is_ready)};
  put_varint(bytes, index.spec.key.size());
  for (const auto& [column, reading] : index.spec.key) {
    put_varint(bytes, column);
    bytes += static_cast<char>(reading);
  }
  put_varint(bytes, index.spec.columns.size());
  for (const ColumnId column : index.spec.columns) put_varint(bytes, column);
  for (const auto& [column, known] : index.columns) {
    put_varint(bytes, column);
    put_sized(bytes, known.text_form);
    put_cell(bytes, known.filler ? Cell::value(*known.filler) : Cell::null());
  }
  return bytes;
}

FollowIndex decode_index(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto column_id = [&] { return ColumnId(static_cast<uint32_t>(reader.varint())); };
  FollowIndex index{.id = IndexId(static_cast<uint32_t>(reader.varint()))};
  index.spec.table = TableId(reader.varint());
  index.spec.kind = static_cast<IndexSpec::Kind>(reader.byte());
  index.is_ready = reader.byte() != 0;
  for (uint64_t count = reader.varint(); count > 0; --count) {
    const ColumnId column = column_id();
    index.spec.key.emplace_back(column, static_cast<Reading>(reader.byte()));
  }
  for (uint64_t count = reader.varint(); count > 0; --count) index.spec.columns.push_back(column_id());
  while (!reader.done()) {
    FollowIndex::KnownColumn& known = index.columns[column_id()];
    known.text_form = reader.sized();
    if (const Cell filler = take_cell(reader); !filler.is_null()) known.filler = filler.bytes;
  }
  return index;
}

void add_needed_indexes(const TableView& view, std::map<IndexSpec, DefinitionPtr>& needed) {
  needed.emplace(IndexSpec::of_children(view), view.definition);
  for (const ParentLink::Parent& parent : view.follow->parents) {
    if (!parent.view->flows()) continue;
    needed.emplace(IndexSpec::of_parents(parent), parent.view->definition);
    if (parent.view->follow) add_needed_indexes(*parent.view, needed);
  }
}

bool read_key(const std::vector<Field>& fields, std::span<const Cell> row, std::string& key) {
  key.clear();
  std::string scratch;
  for (const Field& field : fields) {
    const Cell cell = row[field.cell];
    if (cell.is_null()) return false;
    put_sized(key, field.reading == Reading::Exact ? without_padding(cell.bytes) : field.key(row, scratch).value());
  }
  return true;
}

}  // namespace fanlog
