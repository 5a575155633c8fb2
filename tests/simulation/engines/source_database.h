#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>

#include "origin/markers.h"
#include "scheme/event.h"
#include "scheme/writes/refused_write.h"
#include "tests/simulation/engines/server.h"
#include "tests/simulation/engines/values.h"

// A database with concurrent transactions, row locks and a log. As in PostgreSQL with a synchronous standby, a commit
// is logged first and shown to readers later, and keeps its locks until then. The database also remembers its tables
// after every commit, which is the model that targets are checked against.
namespace fanlog::test {

struct SourceTable {
  std::shared_ptr<const Table> definition;
  // In the order of their own ids, which in a table with a key are the key.
  Rows rows;
};
using SourceTables = std::map<TableId, std::shared_ptr<const SourceTable>>;

struct Write {
  // A Rewrite changes every row's amount, and logs only that it did.
  enum class Kind { Row, Truncate, Define, Rewrite, Drop };

  Kind kind = Kind::Row;
  // As it is after the write, or was before a Drop.
  std::shared_ptr<const Table> table;
  std::optional<Values> before;
  std::optional<Values> after;
  bool creates_table = false;
};

void carry_out(const Write& write, SourceTables& tables);

struct SourceTransaction {
  TransactionId id = 0;
  // The log tells of its writes while it is still open.
  bool is_large = false;
  std::vector<Write> writes;
  // Rows that it has locked and not changed. One with no row keeps only DDL out.
  std::vector<Write> locks;
  MarkerId marker = 0;
  // The origin's own transactions have the receipts of their proposals here.
  std::string note;
  bool is_applications = true;
  // Set once its commit is logged.
  std::optional<Instant> visible_at;
};

struct LogEntry {
  enum class Kind { Progress, Commit, Abort };

  Kind kind = Kind::Commit;
  std::shared_ptr<SourceTransaction> transaction;
  // How many of its writes had been made.
  size_t writes = 0;
  int64_t time = 0;
};

// What the origin keeps in the source for writable copies. A copy is cheap.
struct OriginsNotes {
  PersistentMap<std::string, std::string> records;
  PersistentMap<uint64_t, std::shared_ptr<const RefusedWrite>> refused;
  uint64_t last_refusal = 0;
};

// A place in the log is the number of entries before it.
using LogIndex = uint64_t;
SourcePosition position_of(LogIndex index);
LogIndex index_of(const SourcePosition& position);

class SourceDatabase {
 public:
  using Open = std::list<std::shared_ptr<SourceTransaction>>;

  explicit SourceDatabase(const Clock& clock) : clock_(clock) {}

  SourceTransaction& begin(bool is_large = false);
  // The tables as the transaction sees them.
  SourceTables tables_for(const SourceTransaction& transaction) const;
  // Does nothing and returns false if another transaction has a lock that is in the way.
  bool write(SourceTransaction& transaction, const Write& write);
  bool lock(SourceTransaction& transaction, const Write& row);
  void commit(SourceTransaction& transaction, Instant::duration time_hidden = {});
  void abort(SourceTransaction& transaction);
  // Shows the commits whose time has come.
  void show_commits(Instant now);
  // The transactions that hold locks: those that are open, and those whose commits are hidden.
  const Open& open() const { return open_; }

  const SourceTables& visible() const { return visible_; }
  Snapshot snapshot() const;
  // Whether DDL or a truncate keeps readers out.
  bool is_locked(TableId table) const;
  // Changes with each such lock, for which an open read has to give way.
  uint64_t times_locked(TableId table) { return times_locked_[table]; }

  const std::vector<LogEntry>& log() const { return log_; }
  // The tables after each commit that wrote something, by the place after that commit.
  const std::map<LogIndex, SourceTables>& history() const { return history_; }
  const SourceTables& tables_at(LogIndex index) const { return std::prev(history_.upper_bound(index))->second; }
  // Moves to a standby that has every row, but lacks the markers that the origin has not confirmed.
  void fail_over();

  Server server;
  // The log is gone before this place. Nothing until an origin has set the source up.
  std::optional<LogIndex> confirmed;
  uint64_t failovers = 0;
  OriginsNotes notes;
  // Called as the origin commits proposals, with the refusals that are new.
  std::function<void(const SourceTransaction&, const std::vector<std::shared_ptr<const RefusedWrite>>&)>
      on_proposals_decided;
  // Faults that lie in wait: for the next read of a table, and for the next marker.
  bool refuses_a_read = false;
  bool loses_an_answer = false;

 private:
  bool is_free(const SourceTransaction& transaction, const Write& write) const;
  void add_to_log(LogEntry::Kind kind, const SourceTransaction& transaction);

  const Clock& clock_;
  TransactionId next_transaction_ = 1;
  Open open_;
  SourceTables visible_;
  std::map<TableId, uint64_t> times_locked_;
  std::vector<LogEntry> log_;
  std::map<LogIndex, SourceTables> history_{{0, {}}};
};

}  // namespace fanlog::test
