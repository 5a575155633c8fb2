#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>

#include "scheme/rules/shape.h"
#include "sink/target/drift.h"
#include "sink/target/local_writes.h"
#include "support/persistent_map.h"
#include "tests/simulation/engines/server.h"
#include "tests/simulation/engines/values.h"

namespace fanlog::test {

struct TargetTable {
  std::vector<ColumnId> columns;
  bool has_key = false;
  // The sink has said that the rows are missing or out of date.
  bool is_loading = false;
  // Someone changed its rows behind the sink's back, or the sink adopted them unseen, and it has not been loaded since.
  bool may_differ = false;
  bool is_written = false;
  bool has_unique_amounts = false;
  // In no order.
  Rows rows;
  // The rows of a load that has begun.
  std::optional<Rows> staged;
};

// What a local transaction last made of a row.
struct OwnRow {
  uint32_t token = 0;
  std::optional<Values> row;
  // The token of the last local transaction that set each column, or 0.
  Values setters{};
};

inline uint64_t own_row_key(TableId table, uint32_t id) { return uint64_t{table} << 32U | id; }
inline std::pair<TableId, uint32_t> parse_own_row_key(uint64_t key) {
  return {TableId(key >> 32U), static_cast<uint32_t>(key)};
}

// All that a fake target holds. A copy is cheap, so a transaction is a copy and a commit replaces the original.
struct TargetContents {
  // Returns a table that no other copy shares.
  TargetTable& edit(TableId table);

  PersistentMap<std::string, std::string> records;
  std::map<TableId, std::shared_ptr<const TargetTable>> tables;
  // The local transactions, by their tokens, that the sink has yet to take.
  PersistentMap<uint32_t, std::shared_ptr<const LocalCommit>> outbox;
  PersistentMap<std::string, std::string> journal;
  // Only the checks read these two. They lie here, so that a crash and a restore take them back with the rows.
  PersistentMap<uint32_t, bool> tokens;
  PersistentMap<uint64_t, OwnRow> own_rows;

  bool has_writes_under_way() const;
};

// The sink's open transaction. It sees what applications commit meanwhile, and they keep off what it has locked.
struct SinkTransaction {
  // Locks the rows that the changes write.
  void note_writes(TableId table, std::span<const Change> changes);

  TargetContents contents;
  std::set<TableId> locked_tables;
  std::set<std::pair<TableId, uint32_t>> locked_rows;
};

// Throws an Error if the row is not one that the source could have sent. Unchanged cells are taken from `old`.
Values read_row(Row row, const std::vector<ColumnId>& columns, const Values& old = {});
// Applies changes one by one, as sink/target/net_changes.h specifies.
Drift apply_changes(Rows& rows, const std::vector<ColumnId>& columns, bool has_key, std::span<const Change> changes);

// A database whose commits become durable only when it is told to flush them.
class TargetDatabase {
 public:
  const TargetContents& committed() const { return commits_.back(); }
  void commit(TargetContents contents);
  void flush() { commits_.erase(commits_.begin(), commits_.end() - 1); }

  // Flushes all but the commits since `commit_count` was `count`.
  void flush_up_to(size_t count);
  size_t commit_count() const { return commit_count_; }

  // Loses any number of the newest commits that were not flushed.
  void crash(Dice& dice);
  void take_backup() { backup_ = committed(); }
  // False if there is no backup.
  bool restore_backup();
  // Deletes, adds or changes one row of a table that is not loading, and returns the table if there is one.
  std::optional<TableId> tamper(Dice& dice);

  Server server;
  // Called after each commit.
  std::function<void()> on_commit;
  // Nothing tampers with the rows meanwhile, as the sink's commit would undo that.
  SinkTransaction* sinks_transaction = nullptr;
  // Whether applications cannot commit during the sink's transaction either.
  bool has_one_writer = false;
  size_t commits_in_take = SIZE_MAX;
  // Whether each commit is taken as if it were a large one.
  bool gives_parts = false;
  // Faults that lie in wait: for the next commit, and for the next few changes.
  bool loses_an_answer = false;
  unsigned refusals = 0;

 private:
  // The first is durable.
  std::vector<TargetContents> commits_{1};
  size_t commit_count_ = 0;
  std::optional<TargetContents> backup_;
};

}  // namespace fanlog::test
