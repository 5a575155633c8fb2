#pragma once

#include <cstdint>

namespace fanlog {

// Where the source's history and the target's rows disagreed, and the source won. The total is zero exactly if no
// change met a missing row or one in its way. Several such changes of one row may count as one, of either's kind.
struct Drift {
  uint64_t inserts_over_a_row = 0;
  uint64_t updates_of_no_row = 0;
  uint64_t deletes_of_no_row = 0;
  // This counts those updates of no row that had an unchanged cell, so that no row could be made from them.
  uint64_t rows_not_restored = 0;

  uint64_t total() const { return inserts_over_a_row + updates_of_no_row + deletes_of_no_row; }

  Drift& operator+=(const Drift& more) {
    inserts_over_a_row += more.inserts_over_a_row;
    updates_of_no_row += more.updates_of_no_row;
    deletes_of_no_row += more.deletes_of_no_row;
    rows_not_restored += more.rows_not_restored;
    return *this;
  }
};

}  // namespace fanlog
