#pragma once

#include <cstdint>

#include "sink/target/drift.h"

namespace fanlog::sql {

// How a change can disagree with the target's rows. The values are letters so that a statement can report them.
enum class Conflict : char {
  InsertOverARow = 'i',
  UpdateOfNoRow = 'u',
  // An update of no row that had an unchanged cell, so that no row could be made from it.
  RowNotRestored = 'r',
  DeleteOfNoRow = 'd',
};

inline void count(Drift& drift, Conflict conflict, uint64_t times = 1) {
  if (conflict == Conflict::InsertOverARow) drift.inserts_over_a_row += times;
  if (conflict == Conflict::UpdateOfNoRow || conflict == Conflict::RowNotRestored) drift.updates_of_no_row += times;
  if (conflict == Conflict::RowNotRestored) drift.rows_not_restored += times;
  if (conflict == Conflict::DeleteOfNoRow) drift.deletes_of_no_row += times;
}

}  // namespace fanlog::sql
