#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "scheme/rules/shape.h"
#include "sink/target/conflicts.h"
#include "sink/target/drift.h"

namespace fanlog {

// A table's rows as they were at one moment, read on a connection of its own. One thread at a time may use it, which
// need not be the target's. It may outlive the target.
class RowScan {
 public:
  virtual ~RowScan() = default;

  // Calls `take` once for each row, in any order, with a cell for each of the view's `cells`. Values are the text that
  // the source would send for them, but a float need only parse to the same number. Call it once at most. It blocks
  // neither `apply` nor, until it is called, `reshape`. Throws an Error if the table or a column is missing, and
  // Unavailable if the moment's rows are gone, as after a truncate. A stored value that the source cannot have sent
  // begins with value::kForeignMark. A Delete of a row as given here finds it.
  virtual void run(const std::function<void(const std::vector<Cell>&)>& take) = 0;

  // Has `run` add a cell for each of these generated columns to every row. False if the target keeps no such columns.
  virtual bool add_generated(const std::vector<std::string>& /*columns*/) { return false; }
  // Returns, after `run`, the values that those columns would have in a row of the view's `cells`. They are valid until
  // the next call.
  virtual std::vector<Cell> generate(std::span<const Cell> /*cells*/) { return {}; }
};

struct TableChanges {
  const TableView* view = nullptr;
  std::span<const Change> changes;
};

// The part of a target that keeps rows, which an audit can read back and repair.
class StoredRows {
 public:
  // Brings the table to where `changes`, applied one by one, would. The source wins: an insert replaces a row of the
  // same key, and an update of a missing row inserts it if it has every cell. During a load, this acts on the loaded
  // rows. At other times, a row that is in a change's way is kept as a conflict, in the same transaction.
  virtual Drift apply(const TableView& view, std::span<const Change> changes) = 0;
  // Applies a batch, replaces the record `key`, and commits, all in fewer steps than the separate calls take. It is
  // called between transactions. It returns false and changes nothing if the batch does not suit that way, if a change
  // meets a conflict or is refused, or if the record is not `former`. The separate calls then deal with that.
  virtual bool try_commit(std::span<const TableChanges> /*batch*/, const std::string& /*key*/,
                          const std::string& /*former*/, const std::string& /*value*/) {
    return false;
  }
  // Works like `apply`, but keeps every row that the changes leave different or remove. None changes a key.
  virtual void repair(const TableView& view, std::span<const Change> changes) { apply(view, changes); }
  // Keeps the rows that `finish_load` is about to change or remove.
  virtual void keep_outgoing_rows(const TableView& /*view*/) {}

  // Bounds the kept conflicts from now on, and returns whether `trim_conflicts` is due. This needs no transaction.
  virtual bool limit_conflicts(const ConflictLimits& /*limits*/) { return false; }
  virtual void trim_conflicts() {}

  // Opens, between transactions, a scan of a table that is not loading, as of the last commit. `interrupted` is asked
  // on the scan's thread.
  virtual std::unique_ptr<RowScan> open_scan(const TableView& view, std::function<bool()> interrupted) = 0;

 protected:
  ~StoredRows() = default;
};

}  // namespace fanlog
