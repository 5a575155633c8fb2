#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "origin/load/table_reader.h"
#include "origin/postgres/snapshot/binary_row_batcher.h"
#include "origin/postgres/snapshot/filter_sql.h"
#include "origin/postgres/snapshot/lock_watch.h"
#include "origin/postgres/snapshot/page_ranges.h"
#include "origin/postgres/snapshot/side_readers.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Reads a table's rows with COPY.
//
// A snapshot holds back vacuum and dies with its connection, so a large table is read in ranges of its key, each under
// a short snapshot of its own. One that has no usable key is read in ranges of pages, which share a snapshot but are
// each under a short lock of their own. While the sinks wait for rows, several connections share each range of a key.
class CopyReader final : public TableReader {
 public:
  // `second` gives another connection, for questions during a long read.
  CopyReader(pg::Connection& source, std::function<pg::Connection&()> second, SideReaders side_readers,
             const Table& table, ReadOptions options);
  ~CopyReader() override;

  void set_sinks_waiting(bool are_waiting) override { are_sinks_waiting_ = are_waiting; }
  TableRange begin_range() override;
  const std::vector<Cell>* next_row() override;
  const BinaryRows* next_binary_rows(size_t bytes) override;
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
  void choose_format(pg::Connection& present, const FilteredTable& table);
  // Up to `side_readers` further connections read a part each.
  void start_copy(const std::string& name, const FilteredTable& columns, size_t side_readers = 0);
  std::optional<std::span<char>> next_message();
  void move_bookmark_to_binary_row();
  void end_range();
  std::vector<GeneratedColumn> find_generated();
  FilteredTable present_columns(pg::Connection& present, const std::vector<GeneratedColumn>& generated);
  std::optional<KeyOrder> find_key_order();
  void choose_order(bool wants_ranges);
  std::string copy_statement(const std::string& name, const FilteredTable& table, uint64_t skipped, uint64_t limit);

  pg::Connection& source_;
  std::function<pg::Connection&()> second_;
  SideReaders side_readers_;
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
  // It is set if the range comes in binary.
  std::optional<BinaryRowBatcher> binary_;
  Every keep_alive_{std::chrono::seconds(2)};
  // Whether the source leaves out rows that pass no filter.
  bool is_filtered_ = false;
  bool done_ = false;
  bool are_sinks_waiting_ = false;
  // Whether the first connection has yet to give the end of its COPY.
  bool is_copying_ = false;
  uint64_t row_limit_ = 0;
  uint64_t range_rows_ = 0;
  uint64_t range_bytes_ = 0;
  uint64_t bytes_since_look_ = 0;
  std::vector<Cell> cells_;
  std::vector<Cell> generated_values_;
};

}  // namespace fanlog::pg_source
