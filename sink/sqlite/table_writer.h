#pragma once

#include <span>
#include <vector>

#include "sink/sql/write/batch.h"
#include "sink/sql/write/net_apply.h"
#include "sink/sqlite/row_store.h"

namespace fanlog::sqlite {

// Applies changes to one table. SQLite has no round trips to save, so net changes too are written row by row. What they
// gain is that each row is written once, and in the order of the key. It is valid until the table's definition changes.
class TableWriter final : private sql::BatchTable, private sql::BulkStore {
 public:
  // `stored` is the table to write to, and has every column of the view. `database` and `reducer` must outlive this.
  TableWriter(Database& database, Reducer& reducer, const TableView& view, const Layout& stored, std::string row_index);

  // Whether it was made for a view with these cells.
  bool suits(const TableView& view) const;

  Drift apply(std::span<const Change> changes);
  void repair(std::span<const Change> changes);
  void load(std::span<const Row> rows);
  // Returns false if a change met a conflict or was refused. The caller must then undo what was written.
  bool try_apply(std::span<const Change> changes);
  // The rows that those calls have destroyed.
  sql::LostRows& lost() { return store_.lost(); }
  // Returns the rows that have these keys.
  std::vector<std::string> read(std::span<const Row> keys);

 private:
  bool has_added_columns() const override { return has_added_columns_; }
  bool try_net(std::span<const Change> run) override;
  void apply_in_order(std::span<const Change> changes) override;
  Drift finish() override;
  void truncate() override { store_.clear(); }

  uint64_t remove_all(const std::vector<Row>& rows) override;
  uint64_t remove_strays(const std::vector<Row>& rows, const std::function<Row(Row)>& successor) override;
  std::vector<Row> update_all(const std::vector<Row>& rows, bool masked) override;
  uint64_t insert_all(const std::vector<Row>& rows, const std::vector<Row>& absent) override;

  std::vector<Row> sorted(const std::vector<Row>& rows) const;

  RowStore store_;
  Reducer& reducer_;
  // The places of the key's cells in a row.
  std::vector<size_t> key_;
  bool has_added_columns_;
  bool needs_order_ = false;
  Drift drift_;
};

}  // namespace fanlog::sqlite
