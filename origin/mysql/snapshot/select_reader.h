#pragma once

#include <optional>
#include <string>
#include <vector>

#include "origin/load/table_reader.h"
#include "origin/mysql/snapshot/key_order.h"
#include "origin/mysql/snapshot/lock_watch.h"
#include "origin/mysql/snapshot/range_snapshot.h"
#include "origin/mysql/snapshot/selection.h"
#include "origin/mysql/snapshot/side_readers.h"

namespace fanlog::mysql_source {

// Reads a table's rows with SELECT. A snapshot holds back the server's purge and dies with its connection, so a table
// is read in ranges of its key, each under a short snapshot of its own. One with no usable key is read in one.
// While the sinks wait for rows, several connections each read a part of a range.
//
// The reading connection is free for other queries between `begin_range` and the first `next_row`.
class SelectReader final : public TableReader {
 public:
  SelectReader(ReadConnections& connections, std::mutex& side_turn, const Table& table, ReadOptions options);
  ~SelectReader() override;

  void set_sinks_waiting(bool are_waiting) override { are_sinks_waiting_ = are_waiting; }
  TableRange begin_range() override;
  const std::vector<Cell>* next_row() override;
  const std::vector<Cell>& generated_values() const override { return no_values_; }
  const Bookmark& bookmark() const override { return options_.after; }
  bool done() const override { return done_; }
  void give_way() override;

 private:
  // What the range before has shown of the table.
  struct Sample {
    Bookmark first_row;
    uint64_t rows = 0;
    uint64_t bytes = 0;
  };

  DefinitionPtr current_definition() const;
  std::optional<RangeSnapshot> try_range();
  Isolation isolation() const;
  std::string describe_wait() const;
  void choose_side_readers();
  void choose_order(const mysql::NativeTable& native);
  void plan_query(TableRange& range);
  std::string select(const std::string& list, std::vector<std::string> conditions) const;
  std::vector<std::string> find_later_parts(uint64_t part_rows);
  void start_queries();
  std::optional<mysql::RowCells> next_selected();

  ReadConnections& connections_;
  std::mutex& side_turn_;
  const Table& table_;
  // Its bookmark moves on with each row.
  ReadOptions options_;
  const std::vector<Cell> no_values_;
  bool done_ = false;
  bool are_sinks_waiting_ = false;
  Sample last_range_;
  std::unique_ptr<SideReaders> sides_;

  // The rest belongs to the range that began last.
  DefinitionPtr definition_;
  TableFacts facts_;
  std::optional<Selection> selection_;
  // It is empty if the table is read whole, in no order.
  std::optional<KeyOrder> order_;
  std::optional<LockWatch> lock_watch_;
  // It is empty unless the source leaves out rows that pass no filter.
  std::string filter_;
  uint64_t row_limit_ = 0;
  // How many more rows each part may give. It is empty until the queries have been sent.
  std::vector<uint64_t> rows_left_;
  size_t part_ = 0;
  Sample read_;
  uint64_t bytes_at_last_look_ = 0;
};

}  // namespace fanlog::mysql_source
