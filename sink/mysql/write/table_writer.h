#pragma once

#include <span>
#include <string>

#include "sink/mysql/write/bulk_writer.h"
#include "sink/sql/write/batch.h"
#include "sink/target/net_changes.h"

namespace fanlog::mysql_sink {

// Writes to one table or staging table in the session's open transaction. Its calls throw an UnfitValue for a value
// that the table cannot hold.
class TableWriter final : sql::BatchTable {
 public:
  // `table` is arranged as the rows' cells are. Rows that are overwritten in a staging table are not lost, as the
  // changes that a load merges meet rows that have them already.
  TableWriter(Session& session, Reducer& reducer, std::string name, TableSpec table, bool is_staging);

  Drift apply(std::span<const Change> changes);
  void repair(std::span<const Change> changes);
  void load(std::span<const Row> rows) { bulk_.insert(rows); }

  const TableSpec& table() const { return store_.table(); }
  sql::LostRows& lost() { return store_.lost(); }

 private:
  void prepare(std::span<const Change> changes) override;
  bool has_added_columns() const override { return !store_.facts().added_columns.empty(); }
  bool try_net(std::span<const Change> run) override;
  void apply_in_order(std::span<const Change> changes) override;
  Drift finish() override { return std::exchange(drift_, {}); }
  void truncate() override;

  bool try_carefully(const NetChanges& net, Drift& drift);
  std::vector<Row> sorted(const std::vector<Row>& rows) const;

  RowStore store_;
  BulkWriter bulk_{store_};
  Reducer& reducer_;
  bool is_staging_;
  Every look_at_table_{std::chrono::seconds(1)};
  Drift drift_;
};

}  // namespace fanlog::mysql_sink
