#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "scheme/rules/shape.h"
#include "sink/target/drift.h"
#include "support/error.h"

// The seam between a sink's engine and whatever it writes to. The engine sees only Target and the parts that a target
// hands out. A connector derives from DatabaseTarget if it keeps rows, and from FeedTarget if it passes changes on.
namespace fanlog {

class ChangeWriter;
class LocalWrites;
class SideWriter;
class StoredRows;
class TableLoader;
class TargetObserver;

struct TargetOptions {
  // The sink's `target`, with its variables expanded.
  std::string url;
  // Several sinks may share a database, each with its own records and tables.
  std::string sink;
  // The target asks this during long waits, and throws Unavailable if it is true.
  std::function<bool()> interrupted = [] { return false; };
  // The sink is about to give the target up, so `reshape` also builds what would have been in the way of its writes.
  bool is_leaving = false;
  // Only a running sink has one. It must outlive the target.
  TargetObserver* observer = nullptr;
};

// The ways in which targets differ that the engine must allow for.
struct TargetTraits {
  // Whether a transaction that is rolled back leaves no trace. If not, a pause lets the open one finish.
  bool can_take_back_writes = true;
  // The engine writes a batch once it holds this many bytes.
  size_t batch_bytes = 0;
};

// What a sink has to know of a new shape, beside the shape itself.
struct ShapeContext {
  // Tables whose rows are missing or out of date until `finish_load`. An index or constraint that such a table's
  // present rows might break waits for a shape in which the table is no longer loading.
  std::set<TableId> loading;
  // Whether a table that was not this sink's, and holds rows, may be taken over. If not, that is refused.
  bool may_overwrite = false;
  // Where the transaction that brings the shape begins. It is all zeros when the sink first joins the stream.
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

// Where a sink's changes go. Opening a target takes a lock that keeps a second instance of the sink out.
//
// Writes happen between `begin` and `commit`, and a commit holds all of them or none: rows, records and changes of
// shape alike. After any exception, and to roll back, destroy the object and open another. Unavailable means that the
// target is down or busy. Any other Error is a change that it cannot take, and names the table and the reason. The
// parts that a target hands out follow the same rules, and must not outlive it.
class Target {
 public:
  virtual ~Target() = default;

  virtual TargetTraits traits() const = 0;

  // The sink's own notes, such as its position. Keys are text and values are bytes. This needs no transaction.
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
  // A crash of the target may undo the newest commits, but only whole and in order.
  virtual void commit() = 0;
  // Returns when no crash can undo the commits so far. It is called between transactions.
  virtual void flush() = 0;
  // The same for the commits before the previous call of either. A target that gets them there by itself need not wait.
  virtual void flush_earlier() { flush(); }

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
  // A target that has no sequences ignores them.
  virtual void set_sequences(const std::vector<SequenceValue>& /*values*/) {}
  // What the target lacks of the shape, for as long as it does. This needs no transaction.
  virtual std::vector<std::string> warnings() const { return {}; }

  // Each writer gathers a batch of its own.
  virtual std::unique_ptr<ChangeWriter> new_writer() = 0;
  virtual TableLoader& loader() = 0;
  // Returns null if the target keeps no rows, so that it can be neither audited nor adopted.
  virtual StoredRows* stored_rows() { return nullptr; }
  // Returns null if the target takes one transaction at a time.
  virtual SideWriter* side_writer() { return nullptr; }
  // Returns null if the target cannot capture applications' changes, so that the sink can have no `writes`.
  virtual LocalWrites* local_writes() { return nullptr; }
};

}  // namespace fanlog
