#include "sink/state/drift_ledger.h"

#include <utility>

#include "support/bytes.h"

namespace fanlog {

void DriftLedger::read(const Notes& notes) {
  const std::string bytes = notes.get(Note::Drift);
  ByteReader reader(bytes);
  if (!reader.done()) conflicts_ = reader.varint();
  while (!reader.done()) {
    const TableId table(reader.varint());
    tables_[table] = reader.varint();
  }
}

void DriftLedger::save(Notes& notes) {
  if (!std::exchange(changed_, false)) return;
  std::string bytes;
  put_varint(bytes, conflicts_);
  for (const auto& [table, count] : tables_) {
    put_varint(bytes, table);
    put_varint(bytes, count);
  }
  notes.set(Note::Drift, bytes);
}

std::optional<uint64_t> DriftLedger::of(TableId table) const {
  const auto found = tables_.find(table);
  return found == tables_.end() ? std::nullopt : std::optional(found->second);
}

void DriftLedger::add_conflicts(TableId table, uint64_t count) {
  conflicts_ += count;
  tables_[table] += count;
  changed_ = true;
}

void DriftLedger::mark_out_of_sync(TableId table) {
  ++tables_[table];
  changed_ = true;
}

void DriftLedger::mark_unverified(TableId table) {
  tables_[table] = 0;
  changed_ = true;
}

void DriftLedger::mark_in_sync(TableId table) { changed_ |= tables_.erase(table) != 0; }

void DriftLedger::forget_tables() {
  tables_.clear();
  changed_ = true;
}

}  // namespace fanlog
