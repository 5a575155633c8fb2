#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "origin/load/table_reader.h"
#include "origin/postgres/snapshot/filter_sql.h"
#include "origin/postgres/snapshot/lock_watch.h"
#include "origin/postgres/snapshot/page_ranges.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Reads a table's rows with COPY.
//
// A snapshot holds back vacuum and dies with its connection, so a large table is read in ranges of its key, each under
// a short snapshot of its own. One that has no usable key is read in ranges of pages, which share a snapshot but are
// each under a short lock of their own.
class CopyReader final : public TableReader {
 public:
  // `second` gives another connection, for questions during a long read.
  CopyReader(pg::Connection& source, std::function<pg::Connection&()> second, const Table& table, ReadOptions options);
  ~CopyReader() override;

  TableRange begin_range() override;
  const std::vector<Cell>* next_row() override;
  const std::vector<Cell>& generated_values() const override { return generated_values_; }
  const Bookmark& bookmark() const override { return options_.after; }
  bool done() const override { return done_; }
  void give_way() override;

 private:
  // An order in which no two rows tie.
  struct KeyOrder {
    // This goes into `Bookmark::order`.
    std::string identity;
    // Each of the key's columns has " collate ...", or nothing if its own collation holds.
    std::vector<std::string> collations;
  };

  // What the ranges of one snapshot share.
  struct KeptSnapshot {
    TableRange range;
    // A rewrite gives the table another file, and its rows other places.
    std::string file;
    // See row_type_version.sql.
    std::string row_type;
    PageRanges pages;
  };

  TableRange start_in_new_snapshot();
  TableRange start_in_kept_snapshot();
  void choose_filter(const std::string& name, const FilteredTable& columns, TableRange& range);
  void start_copy(const std::string& name, const FilteredTable& columns);
  void end_range();
  std::vector<GeneratedColumn> find_generated();
  FilteredTable present_columns(pg::Connection& present, const std::vector<GeneratedColumn>& generated);
  std::optional<KeyOrder> find_key_order();
  void choose_order(bool wants_ranges);
  std::string query(const std::string& name, const FilteredTable& table);

  pg::Connection& source_;
  std::function<pg::Connection&()> second_;
  const Table& table_;
  std::vector<const Column*> sent_;
  // Indexes into `sent_`.
  std::vector<size_t> key_;
  // Its bookmark moves on with each row.
  ReadOptions options_;
  std::string process_;
  // It is set while a range is being read.
  std::optional<LockWatch> lock_watch_;
  // It is empty if the table is read whole, in no order.
  std::optional<KeyOrder> order_;
  std::optional<KeptSnapshot> kept_;
  Every keep_alive_{std::chrono::seconds(2)};
  // Whether the source leaves out rows that pass no filter.
  bool is_filtered_ = false;
  bool done_ = false;
  uint64_t row_limit_ = 0;
  uint64_t range_rows_ = 0;
  uint64_t range_bytes_ = 0;
  std::vector<Cell> cells_;
  std::vector<Cell> generated_values_;
};

}  // namespace fanlog::pg_source
