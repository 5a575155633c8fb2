#include "origin/follow/index_rows.h"

#include <algorithm>

#include "support/crypto.h"
#include "support/error.h"

namespace fanlog {
namespace {

constexpr char kMember = 0;
constexpr char kFamilyCount = 1;
constexpr size_t kRowHashBytes = 16;

std::string_view make_value(uint64_t copies, std::string_view record, std::string& value) {
  value.clear();
  put_varint(value, copies);
  return value.append(record);
}

}  // namespace

std::string encode_journal_entry(TransactionId transaction, bool adds, const IndexEntry& entry) {
  std::string bytes;
  put_varint(bytes, transaction);
  bytes += static_cast<char>(adds);
  put_varint(bytes, entry.family_size);
  put_sized(bytes, entry.key);
  return bytes.append(entry.record);
}

IndexChange decode_journal_entry(std::string_view bytes) {
  ByteReader reader(bytes);
  IndexChange change{TransactionId(reader.varint()), reader.byte() != 0};
  change.entry.family_size = reader.varint();
  change.entry.key = reader.sized();
  change.entry.record = reader.rest();
  return change;
}

IndexRows::IndexRows(FollowIndex index) : index_(std::move(index)), prefix_(index_.rows().first) {
  const IndexSpec& spec = index_.spec;
  const Table& table = *index_.definition->table;
  const bool has_children = spec.kind == IndexSpec::Kind::Children;
  for (const Column& column : table.columns) {
    if (!column.sent) continue;
    if (has_children || std::ranges::count(spec.columns, column.id) > 0) stored_.push_back(ids_.size());
    ids_.push_back(column.id);
    const auto known = index_.columns.find(column.id);
    const bool has_filler = known != index_.columns.end() && known->second.filler;
    fillers_.push_back(has_filler ? Cell::value(*known->second.filler) : Cell::null());
  }
  const auto place_of = [&](ColumnId id) { return static_cast<size_t>(std::ranges::find(ids_, id) - ids_.begin()); };
  for (const auto& [id, reading] : spec.key) {
    key_.push_back({.column = table.column(id), .cell = place_of(id), .reading = reading});
  }
  if (!has_children) return;
  for (const ColumnId id : spec.columns) own_key_.push_back(place_of(id));
}

bool IndexRows::make_entry(std::span<const Cell> row, IndexEntry& entry) {
  if (!read_key(key_, row, key_bytes_)) return false;
  entry.record.clear();
  for (const size_t place : stored_) {
    put_varint(entry.record, ids_[place]);
    put_cell(entry.record, row[place]);
  }
  entry.key.assign(prefix_).append(key_bytes_);
  entry.family_size = 0;
  if (index_.spec.kind == IndexSpec::Kind::Parents) return true;
  entry.family_size = entry.key.size();
  entry.key += kMember;
  for (const size_t place : own_key_) put_cell(entry.key, row[place]);
  if (own_key_.empty()) {
    const Hash hash = hash_of(entry.record);
    entry.key.append(view(hash).substr(0, kRowHashBytes));
  }
  return true;
}

// Leaves the entry's value in `found_`.
uint64_t IndexRows::copies_of(StoreReader& store, const std::string& key) {
  return store.get(key, found_) ? ByteReader(found_).varint() : 0;
}

void IndexRows::add(StoreEditor& store, const IndexEntry& entry, Doubt doubt) {
  const bool counts = index_.spec.counts_copies();
  const uint64_t copies = counts || doubt == Doubt::Yes ? copies_of(store, entry.key) : 0;
  store.put(entry.key, make_value(counts ? copies + 1 : 1, entry.record, value_),
            copies == 0 ? StoredValue() : StoredValue(found_));
  if (copies == 0) count_family(store, entry, true);
}

void IndexRows::remove(StoreEditor& store, const IndexEntry& entry, Doubt doubt) {
  uint64_t copies = 1;
  if (index_.spec.counts_copies() || doubt == Doubt::Yes) {
    copies = copies_of(store, entry.key);
  } else {
    make_value(copies, entry.record, found_);
  }
  if (copies == 0 && doubt == Doubt::Yes) return;
  if (copies == 0) throw Error("the source changed a row that the origin does not have for `follow`");
  if (copies > 1) return store.put(entry.key, make_value(copies - 1, entry.record, value_), found_);
  store.put(entry.key, std::nullopt, found_);
  count_family(store, entry, false);
}

void IndexRows::replace(StoreEditor& store, const IndexEntry& before, const IndexEntry& after) {
  if (before.key != after.key) {
    remove(store, before, Doubt::No);
    add(store, after, Doubt::No);
  } else if (before.record != after.record) {
    store.put(after.key, make_value(1, after.record, value_), make_value(1, before.record, found_));
  }
}

void IndexRows::count_family(StoreEditor& store, const IndexEntry& entry, bool grows) {
  if (entry.family_size == 0) return;
  key_bytes_.assign(entry.key, 0, entry.family_size) += kFamilyCount;
  // The count follows a 0, so that the entry stands for no copy of a row.
  const bool is_known = store.get(key_bytes_, found_);
  if (!is_known && !grows) throw Error("the source changed a row that the origin does not have for `follow`");
  const uint64_t before = is_known ? ByteReader(std::string_view(found_).substr(1)).varint() : 0;
  const uint64_t after = grows ? before + 1 : before - 1;
  value_.assign(1, '\0');
  put_varint(value_, after);
  store.put(key_bytes_, after == 0 ? StoredValue() : StoredValue(value_),
            is_known ? StoredValue(found_) : StoredValue());
}

const std::vector<Cell>* IndexRows::find_parent(StoreReader& store, std::string_view key) {
  if (!store.get(key_bytes_.assign(prefix_).append(key), found_)) return nullptr;
  unpack(found_, parent_);
  return &parent_;
}

std::optional<KeyRange> IndexRows::find_family(StoreReader& store, std::string_view key) {
  key_bytes_.assign(prefix_).append(key) += kFamilyCount;
  if (!store.get(key_bytes_, found_)) return std::nullopt;
  KeyRange family{key_bytes_, key_bytes_};
  family.first.back() = kMember;
  return family;
}

uint64_t IndexRows::unpack(std::string_view value, std::vector<Cell>& cells) const {
  ByteReader reader(value);
  const uint64_t copies = reader.varint();
  if (copies != 0) unpack_record(reader.rest(), cells);
  return copies;
}

uint64_t IndexRows::hash(std::string_view key, std::span<const Cell> row) {
  value_ = key;
  for (const size_t place : stored_) put_cell(value_, row[place]);
  const Hash whole = hash_of(value_);
  return ByteReader(view(whole)).big_endian<uint64_t>();
}

void IndexRows::unpack_record(std::string_view record, std::vector<Cell>& cells) const {
  cells = fillers_;
  size_t next = 0;
  for (ByteReader reader(record); !reader.done();) {
    const ColumnId id(static_cast<uint32_t>(reader.varint()));
    const Cell cell = take_cell(reader);
    const bool is_next = next < ids_.size() && ids_[next] == id;
    const size_t place = is_next ? next : static_cast<size_t>(std::ranges::find(ids_, id) - ids_.begin());
    // The column has been dropped since.
    if (place == ids_.size()) continue;
    cells[place] = cell;
    next = place + 1;
  }
}

}  // namespace fanlog
