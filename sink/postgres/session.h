#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "support/postgres/connection.h"

namespace fanlog::pg {

// What the planner is allowed. Statistics of a table that is being filled are missing or stale, so we do not leave
// the choice to them.
enum class Planner {
  ByIndex,  // plans are kept, and read a table only through an index
  ByRange,  // plans are kept, and a statement reads one range of the index, once
  ByScan,   // each statement is planned for its arguments, and reads a table once at most
  Free,     // as the server is set up
};

// This is "on" in the sink's sessions, whose writes the triggers of a writable copy pass over.
constexpr const char* kApplyingSetting = "fanlog.applying";

// Keeps triggers, rules and foreign keys from acting on the connection's writes. Returns false if the role may not.
bool quiet_triggers(Connection& connection);

// A target's connection, which saves round trips: statements whose results do not matter wait for the next one.
class Session {
 public:
  // Sets the connection up for applying. It must outlive this object.
  explicit Session(Connection& connection);

  // Whether `quiet_triggers` succeeded on this connection.
  bool has_quiet_triggers() const { return has_quiet_triggers_; }

  bool is_in_transaction() const { return in_transaction_; }
  void begin();
  void commit();
  // Returns when the commits so far are on disk. `write` is a statement that changes a row.
  void commit_durably(const std::string& write);

  // Returns whether the commits before the previous call of this or of `commit_durably` are as durable as that would
  // make them. It does not wait for that, and is called between transactions.
  bool has_flushed_earlier_commits();

  // Call this before DDL or TRUNCATE, which refuse a table whose deferred constraints have yet to be checked.
  void check_deferred_constraints();

  // Call this before a statement whose lock blocks readers. It defers what the function given to `on_guard` returns,
  // which keeps the transaction's waits short.
  void guard_readers();
  void on_guard(std::function<std::string()> guard) { guard_ = std::move(guard); }

  void defer(std::string_view sql);
  // Runs what was deferred and `sql` in one round trip.
  Result execute(std::string_view sql);
  // The same, but returns the results of all statements, first those of the deferred ones.
  std::vector<Result> execute_each(std::string_view sql);
  // Runs what was deferred first.
  Connection& connection();

  // The choice holds until the next call or the end of the transaction, which starts with ByIndex.
  void plan(Planner planner);

  // Returns the name by which EXECUTE runs `sql`, until `forget_prepared`.
  const std::string& prepare(const std::vector<std::string>& parameter_types, const std::string& sql);
  void forget_prepared();

  // Savepoints nest only if their names differ.
  void set_savepoint(std::string_view name = "batch");
  void release_savepoint(std::string_view name = "batch");
  void roll_back_savepoint(std::string_view name = "batch");
  // Whether this transaction is near the number of savepoints at which every reader of the server slows down.
  bool has_many_savepoints() const;

 private:
  Connection& connection_;
  bool has_quiet_triggers_;
  std::string durable_commit_;
  // Where the WAL ended at the last look, or its start after a durable commit. It is empty if that is not known.
  std::string wal_end_;
  bool may_look_at_wal_ = true;
  std::string deferred_;
  std::function<std::string()> guard_;
  std::optional<Planner> planner_ = Planner::ByIndex;
  std::unordered_map<std::string, std::string> prepared_;
  unsigned savepoints_ = 0;
  bool in_transaction_ = false;
};

}  // namespace fanlog::pg
