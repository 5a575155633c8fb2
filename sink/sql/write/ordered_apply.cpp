#include "sink/sql/write/ordered_apply.h"

#include "sink/sql/write/conflict.h"
#include "sink/target/net_changes.h"
#include "support/error.h"

namespace fanlog::sql {
namespace {

using Moved = RowStore::Moved;

// An update has found no row, so it makes one if it can.
Conflict restore(RowStore& store, Row row) {
  if (has_unchanged_cell(row)) return Conflict::RowNotRestored;
  store.insert(row);
  return Conflict::UpdateOfNoRow;
}

void move_row(RowStore& store, bool has_key, const Change& change, Drift& drift) {
  const Moved moved = store.move(change.before, change.after);
  if (moved == Moved::OverARow) count(drift, Conflict::InsertOverARow);
  if (moved != Moved::NoRow) return;
  if (has_key) store.note_overwrite(Loss::KeyChange, change.after);
  const bool was_at_new_key = has_key && store.move(change.after, change.after) != Moved::NoRow;
  count(drift, was_at_new_key ? Conflict::UpdateOfNoRow : restore(store, change.after));
}

}  // namespace

// Unlike an update, a move also sets the key, which the target may hold equal in another spelling, such as 0 for -0.
bool overwrite(RowStore& store, Row row) {
  if (store.insert(row)) return false;
  store.note_overwrite(Loss::Insert, row);
  const Moved moved = store.move(row, row);
  FANLOG_ASSERT(moved == Moved::Yes);
  return true;
}

Drift apply_in_order(RowStore& store, const std::vector<size_t>& key, std::span<const Change> changes) {
  Drift drift;
  for (const Change& change : changes) {
    FANLOG_ASSERT(change.operation != Operation::Truncate);
    if (change.operation == Operation::Insert) {
      if (overwrite(store, change.after)) count(drift, Conflict::InsertOverARow);
    } else if (change.operation == Operation::Delete) {
      if (!store.remove(change.before)) count(drift, Conflict::DeleteOfNoRow);
    } else if (key.empty() || changes_key(change, key)) {
      move_row(store, !key.empty(), change, drift);
    } else if (!store.update(change.after)) {
      count(drift, restore(store, change.after));
    }
  }
  return drift;
}

}  // namespace fanlog::sql
