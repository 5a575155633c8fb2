#include "origin/follow/store_editor.h"

#include <iterator>
#include <utility>

#include "origin/follow/store_keys.h"
#include "support/bytes.h"
#include "support/error.h"

namespace fanlog {
namespace {

constexpr size_t kMostGatheredBytes = size_t{1} << 20U;
// Roughly what an entry of the map takes beside its bytes.
constexpr size_t kEntryOverhead = 128;

constexpr uint64_t kStoreFormat = 1;

std::string chunk_key(uint64_t number) {
  std::string key(1, store_keys::kUndoLog);
  put_big_endian(key, number);
  return key;
}

// `entries` are all that lay in `range` before the changes.
std::vector<StoreEntry> with_changes(std::vector<StoreEntry> entries, const StoreChanges& changes,
                                     const KeyRange& range) {
  auto changed = changes.entries().lower_bound(range.first);
  const auto end = changes.entries().lower_bound(range.end);
  if (changed == end) return entries;
  std::vector<StoreEntry> merged;
  auto entry = entries.begin();
  for (; changed != end; ++changed) {
    for (; entry != entries.end() && entry->key < changed->first; ++entry) merged.push_back(std::move(*entry));
    if (entry != entries.end() && entry->key == changed->first) ++entry;
    if (changed->second) merged.push_back({std::string(changed->first), std::string(*changed->second)});
  }
  std::move(entry, entries.end(), std::back_inserter(merged));
  return merged;
}

}  // namespace

bool StoreEditor::get(std::string_view key, std::string& value) {
  for (const StoreChanges* changes : {changes_.get(), outgoing_.get()}) {
    const auto changed = changes->entries().find(key);
    if (changed == changes->entries().end()) continue;
    if (changed->second) value = *changed->second;
    return changed->second.has_value();
  }
  if (key != last_missing_ && store_->get(key, value)) return true;
  last_missing_ = key;
  return false;
}

std::vector<StoreEntry> StoreEditor::take(KeyRange& range) {
  std::vector<StoreEntry> entries;
  while (entries.empty() && range.first < range.end) {
    KeyRange taken = range;
    entries = store_->take(range);
    taken.end = range.first;
    entries = with_changes(with_changes(std::move(entries), *outgoing_, taken), *changes_, taken);
  }
  return entries;
}

void StoreEditor::put(std::string_view key, StoredValue value, StoredValue former) {
  note(key, value);
  bytes_ += former.value_or("").size();
  if (bytes_ >= kMostGatheredBytes) write_behind();
}

void StoreEditor::note(std::string_view key, StoredValue value) {
  changes_->set(key, value);
  bytes_ += key.size() + value.value_or("").size() + kEntryOverhead;
}

void StoreEditor::await_write() {
  if (writing_.valid()) writing_.get();
  outgoing_->clear();
  last_missing_.clear();
}

void StoreEditor::write_behind() {
  complete_changes();
  await_write();
  std::swap(changes_, outgoing_);
  bytes_ = 0;
  writing_ = Task<bool>([this] {
    store_->write(*outgoing_, Store::Sync::No);
    return true;
  });
}

void StoreEditor::write(Store::Sync sync) {
  complete_changes();
  await_write();
  store_->write(*changes_, sync);
  changes_->clear();
  bytes_ = 0;
}

LaneStoreEditor::LaneStoreEditor(std::shared_ptr<Store> store, FrameNumber next_frame) : StoreEditor(std::move(store)) {
  if (std::string head; StoreEditor::get(store_keys::kHead, head)) {
    ByteReader reader(head);
    if (reader.varint() != kStoreFormat) throw Error("another version of Fanlog wrote them");
    oldest_frame_ = FrameNumber(reader.varint());
    first_chunk_ = reader.varint();
    next_chunk_ = reader.varint();
    syncs_ = reader.varint();
  }
  if (oldest_frame_ > next_frame) throw Error("they are newer than the queue");
  roll_back_to(next_frame);
  if (first_chunk_ < next_chunk_) commits_.push_back({next_frame - 1, next_chunk_});
  write(Store::Sync::Yes);
}

void LaneStoreEditor::put(std::string_view key, StoredValue value, StoredValue former) {
  put_sized(open_records_, key);
  open_records_ += static_cast<char>(former.has_value());
  if (former) put_sized(open_records_, *former);
  is_open_ = true;
  StoreEditor::put(key, value, former);
}

void LaneStoreEditor::commit(FrameNumber frame) {
  if (!std::exchange(is_open_, false)) return;
  FANLOG_ASSERT(committed_in_.value_or(frame) == frame);
  committed_records_ += open_records_;
  open_records_.clear();
  committed_in_ = frame;
  owes_sync_ = true;
}

void LaneStoreEditor::abort() {
  if (!std::exchange(is_open_, false)) return;
  flush();
  roll_back_to(kNoFrame);
}

bool LaneStoreEditor::sync_commits() {
  if (!std::exchange(owes_sync_, false)) return false;
  ++syncs_;
  write(Store::Sync::Yes);
  return true;
}

void LaneStoreEditor::forget_before(FrameNumber frame) {
  for (; !commits_.empty() && commits_.front().frame < frame; commits_.pop_front()) {
    for (; first_chunk_ < commits_.front().end_chunk; ++first_chunk_) note(chunk_key(first_chunk_), std::nullopt);
    oldest_frame_ = commits_.front().frame + 1;
  }
}

void LaneStoreEditor::add_chunk(std::optional<FrameNumber> committed_in, std::string_view records) {
  std::string chunk;
  put_varint(chunk, committed_in ? committed_in->value() + 1 : 0);
  note(chunk_key(next_chunk_++), chunk.append(records));
  if (committed_in) commits_.push_back({*committed_in, next_chunk_});
}

void LaneStoreEditor::complete_changes() {
  if (committed_in_) add_chunk(std::exchange(committed_in_, std::nullopt), std::exchange(committed_records_, {}));
  if (!open_records_.empty()) add_chunk(std::nullopt, std::exchange(open_records_, {}));
  std::string head;
  for (const uint64_t number : {kStoreFormat, oldest_frame_.value(), first_chunk_, next_chunk_, syncs_}) {
    put_varint(head, number);
  }
  note(store_keys::kHead, head);
}

// Each chunk goes in one write with what it restores, so a crash in between only leaves more to roll back.
void LaneStoreEditor::roll_back_to(FrameNumber next_frame) {
  while (next_chunk_ > first_chunk_) {
    const std::string key = chunk_key(next_chunk_ - 1);
    std::string chunk;
    if (!store().get(key, chunk)) throw Error("a part of their undo log is missing");
    ByteReader reader(chunk);
    if (const uint64_t after_commit = reader.varint(); after_commit != 0 && after_commit <= next_frame.value()) return;
    std::vector<std::pair<std::string_view, StoredValue>> records;
    while (!reader.done()) {
      const std::string_view restored = reader.sized();
      records.emplace_back(restored, reader.byte() != 0 ? StoredValue(reader.sized()) : std::nullopt);
    }
    for (auto record = records.rbegin(); record != records.rend(); ++record) note(record->first, record->second);
    note(key, std::nullopt);
    --next_chunk_;
    flush();
  }
}

}  // namespace fanlog
