#pragma once

#include <optional>
#include <span>

#include "sink/postgres/write/keyed_writer.h"
#include "sink/postgres/write/layout.h"
#include "sink/postgres/write/ordered_writer.h"
#include "sink/target/net_changes.h"

namespace fanlog::pg {

// Applies changes to one table, choosing between net changes in arrays and one change after another.
class TableWriter {
 public:
  // `session` and `reducer` must outlive this object, which is void after `Session::forget_prepared`.
  TableWriter(Session& session, Reducer& reducer, Destination destination);
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;

  // As in Target.
  Drift apply(std::span<const Change> changes);

 private:
  void read_table();
  void apply_rows(std::span<const Change> changes);
  bool suits_one_by_one(std::span<const Change> changes) const;
  bool needs_order(const Change& change) const;
  void apply_run(std::span<const Change> changes);
  bool try_arrays(std::span<const Change> changes);

  Session& session_;
  Reducer& reducer_;
  Destination destination_;
  Layout layout_;
  std::optional<OrderedWriter> ordered_;
  std::optional<KeyedWriter> keyed_;
  Drift drift_;
  // After arrays broke a constraint: how many batches still go in order, and how many will after the next failure.
  unsigned batches_in_order_ = 0;
  unsigned next_pause_ = 1;
};

// The application name of the connections on which audits read.
constexpr const char* kScanApplication = "fanlog audit";

// Removes every row of the quoted `table`, but not of its children.
void empty_table(Session& session, const std::string& table);

}  // namespace fanlog::pg
