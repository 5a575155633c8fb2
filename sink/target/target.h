#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "scheme/rules/shape.h"
#include "support/error.h"

namespace fanlog {

class Feed;

struct TargetOptions {
  // The sink's `target`, expanded.
  std::string url;
  // Several sinks may share a database, each with its own records and tables.
  std::string sink;
  // Asked during long waits. True throws Unavailable.
  std::function<bool()> interrupted = [] { return false; };
  // The sink is about to give the target up, so `reshape` also builds what would have been in the way of its writes.
  bool is_leaving = false;
};

// Where the source's history and the target's rows disagreed, and the source won. The total is zero exactly if no
// change met a missing row or one in its way. Several such changes of one row may count as one, of either's kind.
struct Drift {
  uint64_t inserts_over_a_row = 0;
  uint64_t updates_of_no_row = 0;
  uint64_t deletes_of_no_row = 0;
  // Among the updates of no row: those with an unchanged cell, from which no row could be made.
  uint64_t rows_not_restored = 0;

  uint64_t total() const { return inserts_over_a_row + updates_of_no_row + deletes_of_no_row; }

  Drift& operator+=(const Drift& more) {
    inserts_over_a_row += more.inserts_over_a_row;
    updates_of_no_row += more.updates_of_no_row;
    deletes_of_no_row += more.deletes_of_no_row;
    rows_not_restored += more.rows_not_restored;
    return *this;
  }
};

// What a sink has to know of a new shape, beside the shape itself.
struct ShapeContext {
  // Tables whose rows are missing or out of date until `finish_load`. An index or constraint that such a table's
  // present rows might break waits for a shape in which the table is no longer loading.
  std::set<TableId> loading;
  // Whether a table that was not this sink's, and holds rows, may be taken over. Else that is refused.
  bool may_overwrite = false;
  // Of the transaction that brings the shape. All zeros when the sink first joins the stream.
  Position position;

  // Whether such a table's rows are taken to be the source's, so that it needs no load.
  bool adopts() const { return may_overwrite && loading.empty(); }
};

// A record is not what the sink last wrote. Opening the target again shows where it stands.
class TargetRestored : public Unavailable {
 public:
  TargetRestored()
      : Unavailable("its position is not the one that this sink wrote, as after a restore from a backup") {}
};

// A table's rows as they were at one moment, read on a connection of its own. For one thread at a time, which need not
// be the target's. It may outlive the target.
class RowScan {
 public:
  virtual ~RowScan() = default;

  // Calls `take` once for each row, in any order, with a cell for each of the view's `cells`. Values are the text that
  // the source would send for them, but a float need only parse to the same number. Call it once at most. It blocks
  // neither `apply` nor, until it is called, `reshape`. Throws an Error if the table or a column is missing, and
  // Unavailable if the moment's rows are gone, as after a truncate. A stored value that the source cannot have sent
  // begins with a zero byte. A Delete of a row as given here finds it.
  virtual void run(const std::function<void(const std::vector<Cell>&)>& take) = 0;

  // Has `run` add a cell for each of these generated columns to every row. False if the target keeps no such columns.
  virtual bool add_generated(const std::vector<std::string>& /*columns*/) { return false; }
  // After `run`: the values that those columns would have in a row of the view's `cells`. Valid until the next call.
  virtual std::vector<Cell> generate(std::span<const Cell> /*cells*/) { return {}; }
};

// A transaction on a connection of its own. It is rolled back when it is destroyed, which must be before its target is.
class SideWork {
 public:
  virtual ~SideWork() = default;

  // Commits together with a change of the record `key`. Throws Unavailable unless that had the value `before`.
  virtual void commit(const std::string& key, const std::string& before, const std::string& after) = 0;
};

// Stays open while the target's other transactions come and go. While it lives, neither it nor the target waits long
// for a lock, as that may be the other's.
class SideTransaction : public SideWork {
 public:
  // As in Target, but never with a truncate or for a table that is loading.
  virtual Drift apply(const TableView& view, std::span<const Change> changes) = 0;
};

// Rows of a load on their way into the target, on a thread of its own. The rows must outlive it.
class SideLoad : public SideWork {
 public:
  // False if the rows did not go in, for whatever reason.
  virtual bool await() = 0;
  // As in Target, after `await`.
  virtual void put_record(const std::string& key, const std::string& value) = 0;
};

// A database that a sink applies to. Opening one takes a lock that keeps a second instance of the sink out.
//
// All but `records` and `flush` happen between `begin` and `commit`, and readers see all of that or none. After any
// exception, and to roll back, destroy the object and open another. Unavailable means that the database is down or
// busy; any other Error is a change that it cannot take, and names the table and the reason.
class Target {
 public:
  virtual ~Target() = default;

  // The sink's own notes, such as its position. Keys are text and values are bytes.
  virtual std::map<std::string, std::string> records() = 0;
  // No value removes the record.
  virtual void put_record(const std::string& key, const std::optional<std::string>& value) = 0;
  // As `put_record`, but this or `commit` throws TargetRestored unless the record still is `former`. Only a target that
  // cannot be restored while it is open may leave the check out.
  virtual void replace_record(const std::string& key, const std::optional<std::string>& /*former*/,
                              const std::string& value) {
    put_record(key, value);
  }

  virtual void begin() = 0;
  // A crash of the database may undo the newest commits, but only whole and in order.
  virtual void commit() = 0;
  // Returns when no crash can undo the commits so far.
  virtual void flush() = 0;

  // Creates, alters and drops objects until the target has `shape`. The target remembers what it has built, by id.
  //  - A table that is new in the shape and exists on the target is used if it has the columns.
  //  - A table that left the catalog is dropped. One that only left the shape stays, and is no longer the sink's; it
  //    counts as the sink's own again if it returns.
  //  - A new column's `missing_value` goes into the rows that are there.
  //  - What users added on the target stays.
  // Returns the tables, beyond the loading ones, whose rows this target can only get right by a load.
  virtual std::set<TableId> reshape(const Shape& shape, const ShapeContext& context) = 0;
  // Whether `reshape` is due before any change, though the shape is the same. That depends on the sink's rights.
  virtual bool awaits_reshape() { return false; }
  virtual void set_sequences(const std::vector<SequenceValue>& values) = 0;
  // What the target lacks of the shape, for as long as it does. May be called at any time.
  virtual std::vector<std::string> warnings() const { return {}; }

  // Brings the table to where `changes`, applied one by one, would. The source wins: an insert replaces a row of the
  // same key, and an update of a missing row inserts it if it has every cell. During a load, this acts on the loaded
  // rows.
  virtual Drift apply(const TableView& view, std::span<const Change> changes) = 0;

  // Not null for a target that keeps no rows. Changes then go there, and never to `apply`.
  virtual Feed* feed() { return nullptr; }

  // A load: `begin_load`, any number of `load_rows`, `end_rows`, any number of `apply`, `finish_load`, over any number
  // of transactions and openings. Until the end, rows may break any constraint but the key. A table that holds rows
  // keeps them, readable, until `finish_load` replaces them. `begin_load` forgets what an earlier load had brought,
  // and `reshape` forgets the load of a table that leaves the shape.
  virtual void begin_load(const TableView& view) = 0;
  // Whether the table's load must not begin until those of other tables have finished. May be called at any time.
  virtual bool holds_back(const TableView& /*view*/) const { return false; }
  virtual void load_rows(const TableView& view, std::span<const Row> rows) = 0;
  virtual void end_rows(const TableView& view) = 0;
  virtual void finish_load(const TableView& view) = 0;
  // Between transactions, in place of `load_rows`. Null if the target has no room for another transaction.
  virtual std::unique_ptr<SideLoad> start_side_load(const TableView& /*view*/, std::span<const Row> /*rows*/) {
    return nullptr;
  }

  // Between transactions: the rows of a table that is not loading, as of the last commit. `interrupted` is asked on
  // the scan's thread.
  virtual std::unique_ptr<RowScan> open_scan(const TableView& view, std::function<bool()> interrupted) = 0;
  // Between transactions. Null if the target takes one transaction at a time.
  virtual std::unique_ptr<SideTransaction> open_side_transaction() { return nullptr; }
};

}  // namespace fanlog
