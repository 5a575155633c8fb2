#pragma once

#include <span>
#include <vector>

#include "sink/target/local_writes.h"

// PostgreSQL fires a statement's row triggers only when it has written all its rows. A trigger or function that changes
// one of those rows again can therefore be captured first: always if it runs during the statement, and under
// SET CONSTRAINTS ALL IMMEDIATE also if it runs at its end.
namespace fanlog::pg {

struct CapturedChange {
  LocalChange change;
  // Where the table stored the two versions of the row. No two versions that one transaction meets share an address.
  uint64_t old_address = 0;
  uint64_t new_address = 0;
  // Which of the cells are the key.
  std::span<const size_t> key;
  // An update that leaves the row as it was matters only if it sets off one of the source's triggers.
  bool fires_triggers = false;
};

// Takes one transaction's changes in any order. Returns those that matter in the order of their ids, except that the
// changes of each row, and of each key that passes from one row to another, come as they were made.
std::vector<LocalChange> order_changes(std::span<CapturedChange> captured);

}  // namespace fanlog::pg
