#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "origin/load/table_reader.h"
#include "origin/postgres/snapshot/lock_watch.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Reads a table's rows with COPY.
//
// A snapshot holds back vacuum and dies with its connection, so a large table is read in ranges of its key, each under
// a short snapshot of its own. The lock comes before the snapshot, which would otherwise see a table that was rewritten
// in between as empty.
class CopyReader final : public TableReader {
 public:
  // `second` gives another connection, for questions during a long read.
  CopyReader(pg::Connection& source, std::function<pg::Connection&()> second, const Table& table, ReadOptions options);

  TableRange begin_range() override;
  const std::vector<Cell>* next_row() override;
  const std::vector<Cell>& generated_values() const override { return generated_values_; }
  const Bookmark& bookmark() const override { return bookmark_; }
  bool done() const override { return done_; }
  void give_way() override { lock_watch_->give_way(); }

 private:
  // An order in which no two rows tie.
  struct KeyOrder {
    // This goes into `Bookmark::order`.
    std::string identity;
    // Each of the key's columns has " collate ...", or nothing if its own collation holds.
    std::vector<std::string> collations;
  };

  TableRange start_query();
  std::string lock_table();
  std::vector<GeneratedColumn> find_generated();
  std::vector<std::string> present_names(const std::vector<GeneratedColumn>& generated);
  std::optional<KeyOrder> find_key_order();
  void choose_order(bool wants_ranges);
  std::string query(const std::string& name, const std::vector<std::string>& columns) const;

  pg::Connection& source_;
  std::function<pg::Connection&()> second_;
  const Table& table_;
  std::vector<const Column*> sent_;
  // Indexes into `sent_`.
  std::vector<size_t> key_;
  Bookmark bookmark_;
  bool in_one_snapshot_;
  bool with_generated_;
  // Each range has its own.
  std::optional<LockWatch> lock_watch_;
  // It is empty if the table is read whole, in no order.
  std::optional<KeyOrder> order_;
  bool done_ = false;
  uint64_t row_limit_ = 0;
  uint64_t range_rows_ = 0;
  uint64_t range_bytes_ = 0;
  std::vector<Cell> cells_;
  std::vector<Cell> generated_values_;
};

}  // namespace fanlog::pg_source
