#pragma once

#include <memory>
#include <span>
#include <string>

#include "scheme/change.h"
#include "scheme/rules/shape.h"
#include "sink/target/stored_rows.h"

// Work on further connections to a target. It is only ever a head start: the engine can do all of it on the main one.
namespace fanlog {

// A transaction on a connection of its own. It is rolled back when it is destroyed, which must be before its target is.
class SideWork {
 public:
  virtual ~SideWork() = default;

  // Commits together with a change of the record `key`. Throws Unavailable unless that had the value `before`.
  virtual void commit(const std::string& key, const std::string& before, const std::string& after) = 0;
};

// A side transaction stays open while the target's others come and go. While it lives, neither it nor the target waits
// long for a lock, as that may be the other's.
class SideTransaction : public SideWork {
 public:
  // Works like StoredRows::apply, but is never given a truncate or a table that is loading.
  virtual Drift apply(const TableView& view, std::span<const Change> changes) = 0;
};

// Rows of a load on their way into the target, on a thread of its own. The rows must outlive it.
class SideLoad : public SideWork {
 public:
  // Waits for the rows, and returns false if they did not go in, for whatever reason.
  virtual bool await() = 0;
  // Works like Target::put_record, and is called after `await`.
  virtual void put_record(const std::string& key, const std::string& value) = 0;
};

// The part of a target that opens further connections. All calls are made between the target's own transactions. Those
// that open one return null if it has no room for another one now.
class SideWriter {
 public:
  virtual std::unique_ptr<SideTransaction> open_side_transaction() = 0;
  // Takes the place of TableLoader::load_rows.
  virtual std::unique_ptr<SideLoad> start_side_load(const TableView& view, std::span<const Row> rows) = 0;

  // Whether changes of different keys in this batch may be written at the same time, on slice connections.
  virtual bool allows_slices(std::span<const TableChanges> batch) = 0;
  // Opens a side transaction that begins anew after each commit, and must be destroyed before a change of shape. Its
  // `apply` may be called on any one thread at a time, and tells the observer nothing.
  virtual std::unique_ptr<SideTransaction> open_slice_connection() = 0;

 protected:
  ~SideWriter() = default;
};

}  // namespace fanlog
