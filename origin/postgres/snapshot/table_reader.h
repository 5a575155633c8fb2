#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "scheme/audit.h"
#include "scheme/change.h"
#include "scheme/event.h"
#include "support/postgres/connection.h"

namespace fanlog {

// Reads a table's rows for a load.
//
// A snapshot holds back vacuum and dies with its connection, so a large table is read in ranges: ranges of its key,
// each under a short snapshot of its own. The lock comes before the snapshot, which would otherwise see a table that
// was rewritten in between as empty.
class TableReader {
 public:
  struct Range {
    Snapshot snapshot;
    // A source position after every transaction that the snapshot saw.
    SourcePosition anchor;
    uint64_t rows_expected = 0;
    uint64_t table_bytes = 0;
    // Whether the table is worth more than one range.
    bool is_large = false;
    // Whether rows come in the key's order, so that a read can go on after any of them.
    bool ordered = false;
    // The source's process that holds the table's lock.
    std::string process;
    // Those that `generated_values` are of.
    std::vector<GeneratedColumn> generated;
  };

  // A place in the table.
  struct Bookmark {
    std::vector<std::string> key;
    // Tells the order in which the key is that place from any other. Empty if 0.1.0 made the bookmark.
    std::string order;
  };

  // With a key in `after`, it reads only the rows beyond that.
  TableReader(pg::Connection& source, const Table& table, Bookmark after, bool in_one_snapshot);

  // From the next range on, it also reads the generated columns that rows have no cell for.
  void include_generated() { includes_generated_ = true; }

  // Throws an Error if the source refuses, or the table no longer fits its definition.
  Range begin_range();
  // A cell for each sent column, valid until the next call. Null at the range's end.
  const std::vector<Cell>* next_row();
  // Of the row that came last.
  const std::vector<Cell>& generated_values() const { return generated_values_; }
  // The last row of an ordered range.
  const Bookmark& bookmark() const { return bookmark_; }
  // After a range's end.
  bool done() const { return done_; }

 private:
  // An order in which no two rows tie.
  struct KeyOrder {
    // As in Bookmark.
    std::string identity;
    // For each of the key's columns: " collate ...", or empty if its own collation holds.
    std::vector<std::string> collations;
  };

  Range start_query();
  std::string lock_table();
  std::vector<GeneratedColumn> find_generated();
  std::vector<std::string> present_names(const std::vector<GeneratedColumn>& generated);
  std::optional<KeyOrder> find_key_order();
  void choose_order(bool wants_ranges);
  std::string query(const std::string& name, const std::vector<std::string>& columns) const;

  pg::Connection& source_;
  const Table& table_;
  std::vector<const Column*> sent_;
  // Indexes into `sent_`.
  std::vector<size_t> key_;
  Bookmark bookmark_;
  bool in_one_snapshot_;
  bool includes_generated_ = false;
  // Set if the range is a range.
  std::optional<KeyOrder> order_;
  bool done_ = false;
  uint64_t row_limit_ = 0;
  uint64_t range_rows_ = 0;
  uint64_t range_bytes_ = 0;
  std::string unescaped_;
  std::vector<Cell> cells_;
  std::vector<Cell> generated_values_;
};

}  // namespace fanlog
