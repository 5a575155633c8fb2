#pragma once

#include <span>
#include <utility>
#include <vector>

#include "sink/sqlite/row_store.h"
#include "sink/target/net_changes.h"

namespace fanlog::sqlite {

// Applies changes to one table, as net_changes.h defines it. Valid until the table's definition changes.
class TableWriter {
 public:
  // `stored` is the table to write to, and has every column of the view.
  TableWriter(Database& database, const TableView& view, const Layout& stored, std::string row_index);

  // Whether it was made for a view with these cells.
  bool suits(const TableView& view) const;

  Drift apply(std::span<const Change> changes, Reducer& reducer);
  void load(std::span<const Row> rows);

 private:
  using SortedRows = std::vector<std::pair<int64_t, Row>>;

  void apply_net(const NetChanges& net);
  SortedRows sorted(const std::vector<Row>& rows) const;
  int64_t lead_of(Row row) const;
  void apply_one(const Change& change);
  void insert(Row row);
  void update(Row row);
  void move(Row before, Row after);
  void restore(Row row);
  const std::vector<Cell>& cells(Row row);

  RowStore store_;
  // As in TableView.
  std::vector<size_t> key_;
  bool in_order_ = false;
  Drift drift_;
  std::vector<Cell> cells_;
};

}  // namespace fanlog::sqlite
