#pragma once

#include <optional>
#include <string>
#include <vector>

#include "origin/load/table_reader.h"
#include "origin/mysql/snapshot/key_order.h"
#include "origin/mysql/snapshot/lock_watch.h"
#include "origin/mysql/snapshot/range_snapshot.h"
#include "origin/mysql/snapshot/selection.h"

namespace fanlog::mysql_source {

// Reads a table's rows with SELECT. A snapshot holds back the server's purge and dies with its connection, so a table
// is read in ranges of its key, each under a short snapshot of its own. One with no usable key is read in one.
//
// The reading connection is free for other queries between `begin_range` and the first `next_row`.
class SelectReader final : public TableReader {
 public:
  SelectReader(ReadConnections& connections, const Table& table, ReadOptions options);
  ~SelectReader() override;

  TableRange begin_range() override;
  const std::vector<Cell>* next_row() override;
  const std::vector<Cell>& generated_values() const override { return no_values_; }
  const Bookmark& bookmark() const override { return options_.after; }
  bool done() const override { return done_; }
  void give_way() override;

 private:
  DefinitionPtr current_definition() const;
  std::optional<RangeSnapshot> try_range();
  Isolation isolation() const;
  std::string describe_wait() const;
  void choose_order(const mysql::NativeTable& native);
  void plan_query(TableRange& range);

  ReadConnections& connections_;
  const Table& table_;
  // Its bookmark moves on with each row.
  ReadOptions options_;
  const std::vector<Cell> no_values_;
  bool done_ = false;

  // The rest belongs to the range that began last.
  DefinitionPtr definition_;
  TableFacts facts_;
  std::optional<Selection> selection_;
  // It is empty if the table is read whole, in no order.
  std::optional<KeyOrder> order_;
  std::optional<LockWatch> lock_watch_;
  // It is empty once it has been sent.
  std::string query_;
  uint64_t row_limit_ = 0;
  uint64_t rows_read_ = 0;
  uint64_t bytes_read_ = 0;
  uint64_t bytes_at_last_look_ = 0;
};

}  // namespace fanlog::mysql_source
