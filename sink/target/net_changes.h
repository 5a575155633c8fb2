#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "sink/target/key_table.h"
#include "sink/target/target.h"

// Many changes of one table, reduced to at most a removal and a write for each key.
//
// The result equals applying the changes one by one, whatever rows the target holds. One by one, the source wins:
//
//   Insert      writes the row, over one of the same key if need be.
//   Update      sets the cells that it has. If there is no row, it inserts one if it has every cell.
//   Key change  moves the row, over one of the new key if need be. With no row of the old key, it is an update of the
//               new key.
//   Delete      removes the row if it is there.
//
// In a table without a key, a delete removes one equal row if there is one, and an update is a delete and an insert.
namespace fanlog {

bool has_unchanged_cell(Row row);
// Returns `row` with its unchanged cells taken from `old`.
std::string fill_unchanged_cells(Row row, Row old);

// Whether `change` is an update that gives a row another key. `key` is as in TableView.
bool changes_key(const Change& change, const std::vector<size_t>& key);

// A target applies these in the order of the members.
struct NetChanges {
  // Rows to remove, of which only the key counts.
  std::vector<Row> deletes;
  // The rows of keys that the changes first inserted and later deleted. The target should have no row of such a key. If
  // it has one, the insert would have overwritten it and the delete removed it, so it must be removed.
  std::vector<Row> strays;
  // Whole rows that should be there. One that is not is inserted.
  std::vector<Row> updates;
  // Rows that should be there, and may have unchanged cells. One that is not there stays missing.
  std::vector<Row> patches;
  // The updates of a table without a key. Every `before` is removed, if it is there, before any `after` is added.
  std::vector<Change> replacements;
  // Whole rows that should not be there. With a key, one that is there is written over.
  std::vector<Row> inserts;

  // One row for each key that the changes touch.
  std::vector<Row> keys;
  // Where the changes disagree among themselves.
  Drift drift;
};

// Keys are compared as bytes. That is enough for a source's own history, in which a key's other spelling (1.0 and 1.00)
// is gone before it is used. A target that may hold two of the result's keys equal can check, and apply in order.
class Reducer {
 public:
  // Whether a change must be applied by itself, between what precedes and what follows it: a truncate, or a key change
  // with an unchanged cell, whose value only the target has.
  static bool needs_order(const Change& change, const std::vector<size_t>& key);

  // None of `changes` needs order. The result points into them and into this object, until the next call.
  const NetChanges& reduce(std::span<const Change> changes, const std::vector<size_t>& key);

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  // What happened to one key or, in a table without a key, to the rows of one content.
  struct History {
    // A row with the key, if it was ever deleted.
    Row deleted;
    // The newest change that wrote the row and is still in effect. `earlier_` links it to the others.
    uint32_t last_write = kNone;
    bool began_with_insert = false;
    bool was_deleted = false;
  };

  void reduce_by_key(std::span<const Change> changes);
  void reduce_by_content(std::span<const Change> changes);
  History& history_of(std::string_view key, Operation operation);
  void note_delete(Row row);
  void note_write(Row row, Operation operation, uint32_t index);
  void conclude(const History& history, std::span<const Change> changes);
  bool merge_writes(uint32_t last, std::span<const Change> changes, Row& merged);
  std::string_view key_of(Row row);
  std::string_view keep(std::string_view bytes);

  NetChanges net_;
  // The indexes of the key's cells, in ascending order.
  std::vector<size_t> key_;
  KeyTable numbers_;
  std::vector<History> histories_;
  std::vector<uint32_t> earlier_;
  // In a table without a key, this gives each change the update that first touched its row, or kNone if an insert did.
  std::vector<uint32_t> first_update_;
  std::pmr::monotonic_buffer_resource arena_;
  std::string scratch_;
  std::vector<Cell> cells_;
};

}  // namespace fanlog
