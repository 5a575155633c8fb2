#include "sink/writes/held_table.h"

#include <utility>

#include "scheme/rules/hasher.h"
#include "sink/writes/chunk.h"

namespace fanlog {
namespace {

uint64_t digest_of(Row row) {
  const Hash hash = hash_of(row);
  return ByteReader(view(hash)).big_endian<uint64_t>() | 1U;
}

}  // namespace

RowKeys::RowKeys(const TableView& view) : hasher_(hasher_for(view)) {}

std::string RowKeys::of(Row row) {
  unpack(row, cells_);
  return std::string(hasher_.key_bytes(cells_));
}

HeldTable::HeldTable(TableViewPtr view)
    : view_(std::move(view)), columns_(cell_ids(*view_)), key_identity_(fanlog::key_identity(*view_)), keys_(*view_) {}

void HeldTable::note_pending(const std::string& key, uint64_t number, Row after, bool is_large) {
  Pending& pending = pending_[key];
  pending.number = number;
  pending.written = is_large ? digest_of(after) : 0;
  due_.erase(key);
}

void HeldTable::settle(const std::string& key, uint64_t number, Row before, Row after) {
  const auto pending = pending_.find(key);
  if (pending != pending_.end()) {
    const bool is_echoed = pending->second.echo != 0;
    // The change that the echo is of has yet to come by.
    if (is_echoed && pending->second.echo != digest_of(after)) return;
    forget_echo(pending->second);
    if (pending->second.number <= number) pending_.erase(pending);
    if (is_echoed) return;
  }
  const auto kept = aside_.find(key);
  if (kept == aside_.end()) {
    if (before != after) set_aside(key, {std::string(before.empty() ? after : before), !before.empty()});
    return;
  }
  const RowVersion& source = kept->second.version;
  if (!kept->second.is_pinned && (source.exists ? source.row == after : after.empty())) return drop_aside(key);
  if (!is_pending(key)) due_.insert(key);
}

void HeldTable::set_aside(const std::string& key, RowVersion version, bool pins) {
  const auto [kept, is_new] = aside_.try_emplace(key);
  unsaved_.try_emplace(key, !is_new);
  kept->second.version = std::move(version);
  kept->second.is_pinned |= pins;
  const auto pending = pending_.find(key);
  if (pending != pending_.end()) return forget_echo(pending->second);
  due_.insert(key);
}

void HeldTable::note_arrival(const std::string& key, RowVersion version) {
  const auto found = pending_.find(key);
  if (found == pending_.end() || found->second.written == 0 || aside_.contains(key) ||
      found->second.written != digest_of(version.exists ? Row(version.row) : Row())) {
    return set_aside(key, std::move(version));
  }
  if (std::exchange(found->second.echo, found->second.written) == 0) ++echoes_;
}

bool HeldTable::is_echoed_as(const std::string& key, Row row) const {
  const auto found = pending_.find(key);
  return found != pending_.end() && found->second.echo != 0 && found->second.echo == digest_of(row);
}

void HeldTable::forget_echo(Pending& pending) {
  if (std::exchange(pending.echo, 0) != 0) --echoes_;
}

void HeldTable::pin(const std::string& key) {
  if (!std::exchange(aside_.at(key).is_pinned, true)) unsaved_.try_emplace(key, true);
}

void HeldTable::drop_aside(const std::string& key) {
  if (!aside_.contains(key)) return;
  unsaved_.try_emplace(key, true);
  // `key` may be the very string that one of these erases.
  const auto kept = aside_.extract(key);
  due_.erase(kept.key());
}

void HeldTable::drop_all_aside() {
  for (const auto& [key, kept] : aside_) unsaved_.try_emplace(key, true);
  aside_.clear();
  due_.clear();
  for (auto pending = pending_.begin(); has_echoes(); ++pending) forget_echo(pending->second);
}

// A key may be longer than a target's index allows, so the journal has its hash.
std::string HeldTable::journal_key(const std::string& key) const {
  constexpr size_t kHashBytes = 16;
  std::string bytes = Journal::key_of(JournalPart::AsideRow);
  put_big_endian(bytes, static_cast<uint64_t>(view_->id()));
  return bytes.append(hash_of(key).data(), kHashBytes);
}

TableId HeldTable::table_of(const JournalEntry& entry) {
  return TableId(ByteReader(std::string_view(entry.key).substr(1)).big_endian<uint64_t>());
}

void HeldTable::read(const JournalEntry& entry) {
  ByteReader in(*entry.value);
  Aside kept;
  kept.version.exists = in.byte() != 0;
  kept.is_pinned = in.byte() != 0;
  kept.version.row = in.rest();
  const std::string key = key_of(kept.version.row);
  aside_[key] = std::move(kept);
  if (!is_pending(key)) due_.insert(key);
}

void HeldTable::save(Journal& journal) {
  for (const auto& [key, is_stored] : std::exchange(unsaved_, {})) {
    if (const auto kept = aside_.find(key); kept != aside_.end()) {
      std::string bytes;
      put_varint(bytes, kept->second.version.exists ? 1 : 0);
      put_varint(bytes, kept->second.is_pinned ? 1 : 0);
      journal.put(journal_key(key), bytes + kept->second.version.row);
    } else if (is_stored) {
      journal.put(journal_key(key), std::nullopt);
    }
  }
}

}  // namespace fanlog
