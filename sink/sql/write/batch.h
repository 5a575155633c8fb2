#pragma once

#include <span>
#include <vector>

#include "scheme/change.h"
#include "sink/target/drift.h"

// Splits a batch of one table's changes into what may be reduced to net changes and what must keep its place.
//
// Net changes are many times faster, but they forget the order. That is wrong across a truncate, and across a key
// change whose row has values that only the target knows. Such a change is a barrier: it is applied by itself, after
// all that precedes it and before all that follows. The changes between two barriers are a run.
namespace fanlog::sql {

// One table of a database, as `apply_batch` drives it. It may hold changes back until `finish`, but must keep them in
// the order of the calls.
class BatchTable {
 public:
  virtual ~BatchTable() = default;

  // Announces all changes up to the next truncate, before any of them is applied.
  virtual void prepare(std::span<const Change> /*changes*/) {}
  // Whether users have added columns, whose values a key change would lose as a delete and an insert.
  virtual bool has_added_columns() const = 0;
  // Applies a run as net changes. Returns false, with nothing applied, if that would be slower or might be wrong.
  virtual bool try_net(std::span<const Change> run) = 0;
  // Applies changes one by one. None of them is a truncate.
  virtual void apply_in_order(std::span<const Change> changes) = 0;
  // Sends what was held back, and returns the drift since `prepare`.
  virtual Drift finish() = 0;
  // Removes every row. Nothing is held back at that moment.
  virtual void truncate() = 0;
};

// Brings the table to where `changes`, applied one by one, would. `key` is that of the table's view.
Drift apply_batch(BatchTable& table, const std::vector<size_t>& key, std::span<const Change> changes);

}  // namespace fanlog::sql
