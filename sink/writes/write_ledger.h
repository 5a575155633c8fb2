#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "scheme/writes/receipt.h"
#include "sink/state/applied_scheme.h"
#include "sink/state/load_ledger.h"
#include "sink/state/notes.h"

namespace fanlog {

class HeldRows;
class ProposalLog;
struct WriteMemory;

// What applications have written on the target, as far as the source has not answered it. All that writes a table, or
// reads it for an audit, comes by here, so that a copy keeps showing its own writes and none of them counts as drift.
// For a sink that has never had `writes`, it does nothing but note the receipts of other sinks.
class WriteLedger {
 public:
  // `memory` may be null.
  WriteLedger(TargetSession& session, const AppliedScheme& scheme, const LoadLedger& loads, Notes& notes,
              WriteMemory* memory);
  ~WriteLedger();

  void read(const TargetRecords& records);
  void save();

  // Returns null if the sink has never had `writes`.
  ProposalLog* log() const;
  bool has_written_tables() const { return has_written_tables_; }
  // This grows with each change of shape and each block of values, after which other blocks may be wanted.
  uint64_t generation() const { return generation_; }
  // Turns the outbox's oldest commits into proposals, in the session's transaction. Returns whether it has more.
  bool take_commits();

  // Whether the table's changes must come through the next two calls, which work like those of StoredRows.
  bool guards(TableId table) const { return held_ && has_held_table(table); }
  // Returns the tables whose rows disagreed with their changes.
  std::map<TableId, Drift> apply(std::span<const TableChanges> batch);
  void repair(TableId table, std::span<const Change> changes);
  bool holds_rows_of(TableId table) const;
  // Returns `scan`, which was just opened, as it would be without the local writes. It may begin a transaction.
  std::unique_ptr<RowScan> hide_writes_from(std::unique_ptr<RowScan> scan, TableId table);
  // How many of the source's rows wait for pending rows to make room.
  size_t waiting_rows() const;

  // Takes the event. It has its effect at `end_transaction`, when all rows of its transaction have been written.
  void note(const Receipts& event);
  bool has_own_receipts() const;
  void end_transaction();
  // The stream may not have brought all receipts.
  void note_gap();
  // The newest receipt of each sink that the stream has brought.
  std::vector<Receipt> newest_receipts() const;

  // The target is about to become the source, so the local writes stand and need no receipt. Returns the tables whose
  // rows differ from the stream's by them, also when it is called again after a crash.
  std::vector<TableId> keep_writes_for_good();

  // Call this before the tables get the rows of their loads. `reshape` must follow in the same transaction.
  void note_finishing_loads(const std::vector<TableId>& tables);
  // Has `work` give the target this shape. Returns the tables that need a load, with those of `work`. May throw
  // Rollback.
  std::set<TableId> reshape(const Shape& shape, const std::function<std::set<TableId>()>& work);

 private:
  bool has_held_table(TableId table) const;
  void open(const TableViews& views);
  void note_loads();
  void note_views(const TableViews& views);
  void lock_and_take(const std::function<bool(TableId)>& is_concerned);
  std::set<TableId> prepare_rows(const Shape& shape);
  void settle(const Receipt& receipt);
  void take_block(const SequenceBlock& block);

  TargetSession& session_;
  const AppliedScheme& scheme_;
  const LoadLedger& loads_;
  Notes& notes_;
  WriteMemory* memory_;
  std::unique_ptr<HeldRows> held_;
  bool has_written_tables_ = false;
  uint64_t generation_ = 0;
  // The tables that were loading at the last commit, and those of them that have got their rows since.
  std::set<TableId> loading_;
  std::set<TableId> just_loaded_;
  std::vector<Receipt> receipts_;
  std::vector<SequenceBlock> blocks_;
  std::map<std::string, ProposalId> newest_receipts_;
};

}  // namespace fanlog
