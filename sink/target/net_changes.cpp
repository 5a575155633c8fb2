#include "sink/target/net_changes.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/error.h"

namespace fanlog {

bool has_unchanged_cell(Row row) {
  for (ByteReader reader(row); !reader.done();) {
    if (take_cell(reader).is_unchanged()) return true;
  }
  return false;
}

std::string fill_unchanged_cells(Row row, Row old) {
  std::string filled;
  for (ByteReader fresh(row), stale(old); !fresh.done();) {
    const Cell earlier = take_cell(stale);
    const Cell cell = take_cell(fresh);
    put_cell(filled, cell.is_unchanged() ? earlier : cell);
  }
  return filled;
}

bool changes_key(const Change& change, const std::vector<size_t>& key) {
  if (change.operation != Operation::Update || change.before.empty() || key.empty()) return false;
  ByteReader before(change.before);
  ByteReader after(change.after);
  const size_t last = *std::max_element(key.begin(), key.end());
  for (size_t index = 0; index <= last; ++index) {
    if (take_cell(before) != take_cell(after) && std::find(key.begin(), key.end(), index) != key.end()) return true;
  }
  return false;
}

bool Reducer::needs_order(const Change& change, const std::vector<size_t>& key) {
  return change.operation == Operation::Truncate || (changes_key(change, key) && has_unchanged_cell(change.after));
}

const NetChanges& Reducer::reduce(std::span<const Change> changes, const std::vector<size_t>& key) {
  for (auto* rows : {&net_.deletes, &net_.strays, &net_.updates, &net_.patches, &net_.inserts, &net_.keys})
    rows->clear();
  net_.replacements.clear();
  net_.drift = {};
  arena_.release();
  histories_.clear();
  earlier_.assign(changes.size(), kNone);
  key_ = key;
  std::sort(key_.begin(), key_.end());

  size_t most_keys = changes.size();
  for (const Change& change : changes) {
    FANLOG_ASSERT(change.operation != Operation::Truncate);
    if (change.operation == Operation::Update && !change.before.empty()) ++most_keys;
  }
  numbers_.reset(most_keys);

  if (key_.empty()) {
    reduce_by_content(changes);
  } else {
    reduce_by_key(changes);
  }
  return net_;
}

void Reducer::reduce_by_key(std::span<const Change> changes) {
  for (uint32_t index = 0; index < changes.size(); ++index) {
    const Change& change = changes[index];
    if (change.operation == Operation::Delete) {
      note_delete(change.before);
    } else if (changes_key(change, key_)) {
      FANLOG_ASSERT(!has_unchanged_cell(change.after));
      note_delete(change.before);
      note_write(change.after, Operation::Insert, index);
    } else {
      note_write(change.after, change.operation, index);
    }
  }
  for (const History& history : histories_) conclude(history, changes);
}

// A delete takes back the newest equal row that these changes added, and else is left for the target.
void Reducer::reduce_by_content(std::span<const Change> changes) {
  first_update_.assign(changes.size(), kNone);
  std::vector<bool> stays(changes.size());
  for (uint32_t index = 0; index < changes.size(); ++index) {
    const Change& change = changes[index];
    if (change.operation != Operation::Insert) {
      History& history = history_of(change.before, change.operation);
      const uint32_t taken = history.last_write;
      first_update_[index] = taken == kNone ? index : first_update_[taken];
      if (taken != kNone) {
        history.last_write = earlier_[taken];
        stays[taken] = false;
      }
    }
    if (change.operation != Operation::Delete) {
      earlier_[index] = std::exchange(history_of(change.after, change.operation).last_write, index);
      stays[index] = true;
    } else if (first_update_[index] != kNone) {
      net_.deletes.push_back(changes[first_update_[index]].before);
    }
  }
  for (uint32_t index = 0; index < changes.size(); ++index) {
    if (!stays[index]) continue;
    if (first_update_[index] == kNone) {
      net_.inserts.push_back(changes[index].after);
    } else {
      net_.replacements.push_back({Operation::Update, changes[first_update_[index]].before, changes[index].after});
    }
  }
}

Reducer::History& Reducer::history_of(std::string_view key, Operation operation) {
  const uint32_t number = numbers_.number_of(key);
  if (number == histories_.size()) histories_.push_back({.began_with_insert = operation == Operation::Insert});
  return histories_[number];
}

void Reducer::note_delete(Row row) {
  History& history = history_of(key_of(row), Operation::Delete);
  if (history.was_deleted && history.last_write == kNone) ++net_.drift.deletes_of_no_row;
  history.deleted = row;
  history.was_deleted = true;
  history.last_write = kNone;
}

void Reducer::note_write(Row row, Operation operation, uint32_t index) {
  History& history = history_of(key_of(row), operation);
  const bool is_there = history.last_write != kNone;
  if (operation == Operation::Insert && is_there) ++net_.drift.inserts_over_a_row;
  if (operation == Operation::Update && !is_there && history.was_deleted) {
    ++net_.drift.updates_of_no_row;
    if (has_unchanged_cell(row)) {
      ++net_.drift.rows_not_restored;
      return;
    }
  }
  earlier_[index] = std::exchange(history.last_write, index);
}

void Reducer::conclude(const History& history, std::span<const Change> changes) {
  net_.keys.push_back(history.was_deleted ? history.deleted : changes[history.last_write].after);
  if (history.was_deleted) (history.began_with_insert ? net_.strays : net_.deletes).push_back(history.deleted);
  if (history.last_write == kNone) return;
  Row row = changes[history.last_write].after;
  if (has_unchanged_cell(row) && !merge_writes(history.last_write, changes, row)) {
    net_.patches.push_back(row);
  } else {
    (history.was_deleted || history.began_with_insert ? net_.inserts : net_.updates).push_back(row);
  }
}

// Fills in unchanged cells from earlier writes. That waits until here so that a large value is copied once, however
// often its row changes. Returns whether one of the writes had every cell: only that can make a missing row.
bool Reducer::merge_writes(uint32_t last, std::span<const Change> changes, Row& merged) {
  if (earlier_[last] == kNone) return false;
  unpack(changes[last].after, cells_);
  bool whole = false;
  for (uint32_t index = earlier_[last]; index != kNone && !whole; index = earlier_[index]) {
    ByteReader reader(changes[index].after);
    whole = true;
    for (Cell& cell : cells_) {
      const Cell older = take_cell(reader);
      if (older.is_unchanged()) whole = false;
      if (cell.is_unchanged()) cell = older;
    }
  }
  scratch_.clear();
  for (const Cell& cell : cells_) put_cell(scratch_, cell);
  merged = keep(scratch_);
  return whole;
}

std::string_view Reducer::key_of(Row row) {
  ByteReader reader(row);
  if (key_.back() - key_.front() + 1 == key_.size()) {
    for (size_t index = 0; index < key_.front(); ++index) take_cell(reader);
    const std::string_view rest = reader.rest();
    for (size_t taken = 0; taken < key_.size(); ++taken) take_cell(reader);
    return rest.substr(0, rest.size() - reader.rest().size());
  }
  scratch_.clear();
  size_t index = 0;
  for (const size_t wanted : key_) {
    for (; index < wanted; ++index) take_cell(reader);
    put_cell(scratch_, take_cell(reader));
    ++index;
  }
  return keep(scratch_);
}

std::string_view Reducer::keep(std::string_view bytes) {
  void* copy = arena_.allocate(bytes.size(), 1);
  std::memcpy(copy, bytes.data(), bytes.size());
  return {static_cast<const char*>(copy), bytes.size()};
}

}  // namespace fanlog
