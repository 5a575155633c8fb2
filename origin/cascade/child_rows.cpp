#include "origin/cascade/child_rows.h"

#include <algorithm>

#include "support/crypto.h"
#include "support/text/ascii.h"

namespace fanlog {
namespace {

constexpr char kRow = 'r';
constexpr char kFamily = 'f';
constexpr char kIncomparable = 'o';
constexpr char kMember = 0;
constexpr char kMemberCount = 1;
constexpr size_t kRowHashBytes = 16;

// Gives bytes that are equal where the source takes the values for equal, or nothing if that is not known.
std::optional<std::string> comparable(std::string_view value, KeyMatch match) {
  if (match == KeyMatch::Exact) return std::string(value);
  if (match == KeyMatch::Unpadded || match == KeyMatch::AsciiUnpadded || match == KeyMatch::AsciiCaselessUnpadded) {
    value = value.substr(0, value.find_last_not_of(' ') + 1);
  }
  if (match == KeyMatch::Unpadded) return std::string(value);
  const bool is_plain = std::ranges::all_of(value, [](char letter) { return letter >= ' ' && letter <= '~'; });
  if (!is_plain || match >= KeyMatch::Unknown) return std::nullopt;
  return match == KeyMatch::Ascii || match == KeyMatch::AsciiUnpadded ? std::string(value) : ascii::lower(value);
}

std::string counted(uint64_t count, std::string_view rest = "") {
  std::string value;
  put_varint(value, count);
  return value.append(rest);
}

void count_one(StoreEditor& store, const std::string& key, bool grows) {
  std::string former;
  const uint64_t before = store.get(key, former) ? ByteReader(former).varint() : 0;
  const uint64_t after = grows ? before + 1 : before - std::min<uint64_t>(before, 1);
  store.put(key, after == 0 ? StoredValue() : StoredValue(counted(after)),
            before == 0 ? StoredValue() : StoredValue(former));
}

std::string_view record_in(std::string_view value) {
  ByteReader reader(value);
  reader.varint();
  return reader.rest();
}

}  // namespace

ChildRows::ChildRows(const ChildIndex& index)
    : prefix_(FollowIndex::contents(index.id).first), definition_(index.definition) {
  const ChildSpec& spec = index.spec;
  for (const Column& column : definition_->table->columns) {
    if (!column.sent) continue;
    const bool is_stored = spec.columns.empty() || std::ranges::binary_search(spec.columns, column.id);
    if (is_stored) stored_.push_back(ids_.size());
    ids_.push_back(column.id);
    fillers_.push_back(!is_stored             ? Cell::unchanged()
                       : column.missing_value ? Cell::value(*column.missing_value)
                                              : Cell::null());
  }
  const auto place_of = [&](ColumnId id) { return static_cast<size_t>(std::ranges::find(ids_, id) - ids_.begin()); };
  for (const ColumnId id : spec.key) key_.push_back(place_of(id));
  for (const ChildSpec::Reference& reference : spec.references) {
    references_.emplace_back();
    for (const auto& [id, match] : reference) references_.back().emplace_back(place_of(id), match);
  }
}

std::string ChildRows::pack(Cells row) const {
  std::string record;
  if (row.empty()) return record;
  for (const size_t place : stored_) {
    put_varint(record, ids_[place]);
    put_cell(record, row[place]);
  }
  return record;
}

void ChildRows::unpack(std::string_view record, std::vector<Cell>& cells) const {
  cells.clear();
  if (record.empty()) return;
  cells = fillers_;
  size_t next = 0;
  for (ByteReader reader(record); !reader.done();) {
    const ColumnId id(reader.varint());
    const Cell cell = take_cell(reader);
    const bool is_next = next < ids_.size() && ids_[next] == id;
    const size_t place = is_next ? next : static_cast<size_t>(std::ranges::find(ids_, id) - ids_.begin());
    // The column has been dropped since.
    if (place == ids_.size()) continue;
    cells[place] = cell;
    next = place + 1;
  }
}

// Rows without a key are hashed in the order of their columns' ids, which stays when a column moves.
std::optional<std::string> ChildRows::row_key(Cells row) const {
  std::vector<size_t> places = key_.empty() ? stored_ : key_;
  if (key_.empty()) std::ranges::sort(places, {}, [&](size_t place) { return ids_[place]; });
  std::string key;
  for (const size_t place : places) {
    if (row[place].is_unchanged()) return std::nullopt;
    put_cell(key, row[place]);
  }
  if (!key_.empty()) return key;
  const Hash hash = hash_of(key);
  return std::string(view(hash).substr(0, kRowHashBytes));
}

ChildRows::Values ChildRows::family_key(size_t reference, Cells row, std::string& key) const {
  put_varint(key = prefix_ + kFamily, reference);
  Values values = Values::Comparable;
  for (const auto& [place, match] : references_[reference]) {
    if (row[place].is_null()) return Values::Null;
    const std::optional<std::string> value = comparable(row[place].bytes, match);
    if (!value) values = Values::Incomparable;
    put_sized(key, value.value_or(""));
  }
  return values;
}

std::string ChildRows::count_key(size_t reference) const {
  std::string key = prefix_ + kIncomparable;
  put_varint(key, reference);
  return key;
}

bool ChildRows::find(StoreReader& store, std::string key, Found& row) const {
  row.key = std::move(key);
  if (!store.get(prefix_ + kRow + row.key, row.value)) return false;
  row.copies = ByteReader(row.value).varint();
  unpack(record_in(row.value), row.cells);
  return true;
}

void ChildRows::file(StoreEditor& store, size_t reference, const std::string& key, Cells row, bool joins) const {
  std::string family;
  const Values values = family_key(reference, row, family);
  if (values == Values::Null) return;
  if (values == Values::Incomparable) return count_one(store, count_key(reference), joins);
  store.put(family + kMember + key, joins ? StoredValue("") : StoredValue(), joins ? StoredValue() : StoredValue(""));
  count_one(store, family + kMemberCount, joins);
}

bool ChildRows::add(StoreEditor& store, Cells row) {
  if (std::ranges::any_of(stored_, [&](size_t place) { return row[place].is_unchanged(); })) return false;
  Found twin;
  if (find(store, row_key(row).value(), twin)) {
    if (key_.empty()) store.put(prefix_ + kRow + twin.key, counted(twin.copies + 1, record_in(twin.value)), twin.value);
    return key_.empty();
  }
  store.put(prefix_ + kRow + twin.key, counted(1, pack(row)), std::nullopt);
  for (size_t i = 0; i < references_.size(); ++i) file(store, i, twin.key, row, true);
  return true;
}

void ChildRows::remove(StoreEditor& store, const Found& row) {
  const std::string key = prefix_ + kRow + row.key;
  if (row.copies > 1) return store.put(key, counted(row.copies - 1, record_in(row.value)), row.value);
  store.put(key, std::nullopt, row.value);
  for (size_t i = 0; i < references_.size(); ++i) file(store, i, row.key, row.cells, false);
}

bool ChildRows::is_affected_by(Cells before, Cells after) const {
  return std::ranges::any_of(stored_, [&](size_t place) {
    return !after[place].is_unchanged() && (before.empty() || before[place] != after[place]);
  });
}

bool ChildRows::apply(StoreEditor& store, Operation operation, Cells before, Cells after, Found& old) {
  if (operation == Operation::Insert) return add(store, after);
  std::optional<std::string> key = row_key(before.empty() ? after : before);
  if (!key || !find(store, std::move(*key), old)) return false;
  if (operation == Operation::Delete) {
    remove(store, old);
    return true;
  }
  std::vector<Cell> merged = old.cells;
  for (const size_t place : stored_) {
    if (!after[place].is_unchanged()) merged[place] = after[place];
  }
  if (row_key(merged) != old.key) {
    remove(store, old);
    return add(store, merged);
  }
  store.put(prefix_ + kRow + old.key, counted(old.copies, pack(merged)), old.value);
  for (size_t i = 0; i < references_.size(); ++i) {
    const auto differs = [&](const auto& part) { return merged[part.first] != old.cells[part.first]; };
    if (std::ranges::none_of(references_[i], differs)) continue;
    file(store, i, old.key, old.cells, false);
    file(store, i, old.key, merged, true);
  }
  return true;
}

std::optional<KeyRange> ChildRows::find_family(StoreReader& store, size_t reference, Cells pattern) {
  std::string family;
  std::string count;
  const bool is_comparable = family_key(reference, pattern, family) == Values::Comparable;
  const auto is_sure = [](const auto& part) { return part.second <= KeyMatch::Unpadded; };
  // A value that cannot be compared may be equal to any other.
  if (!std::ranges::all_of(references_[reference], is_sure) &&
      (!is_comparable || store.get(count_key(reference), count))) {
    return std::nullopt;
  }
  if (!store.get(family + kMemberCount, count)) return KeyRange();
  return KeyRange{family + kMember, family + kMemberCount};
}

bool ChildRows::find_member(StoreReader& store, std::string_view family, const std::string& member, Found& row) {
  return store.get(member, row.value) && find(store, member.substr(family.size()), row);
}

}  // namespace fanlog
