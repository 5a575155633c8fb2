#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/change.h"
#include "scheme/rules/shape.h"

// What a database target adds so that applications may write its tables. sink/writes/ has all that is not SQL.
//
// Target::reshape makes the target capture each change of a written table, by any client and whether or not the sink
// runs, into an *outbox* that commits with the change. The sink's own changes are never captured. The outbox outlives
// any change of shape, also the end of `writes`, and a load never writes into the rows that applications see.
namespace fanlog {

// What an application did to one row.
struct LocalChange {
  TableId table = 0;
  // The columns that the rows have cells for, which are those that the table had at the time.
  std::vector<ColumnId> columns;
  // These are whole rows, as a RowScan gives them. `before` is empty for an insert, and `after` for a delete.
  std::string before;
  std::string after;
  // Where a row has a foreign value, these give the row again with a text that the source may be able to read.
  std::string proposed_before;
  std::string proposed_after;
  // A cascade or one of the source's triggers made the change, and the source will make it again. It is not sent.
  bool is_derived = false;
  // These two tell a change from all others, also from those of a target that was restored from a backup. They are
  // stored with the change, and only the pair must be unique. The time is in microseconds since 1970.
  int64_t time = 0;
  uint64_t id = 0;
};

// The changes of one local transaction in their order, or of several if the target cannot see where each ends.
struct LocalCommit {
  std::vector<LocalChange> changes;
  // If this is false, the source may decide apart those changes that share no row and no foreign key.
  bool is_one_transaction = true;
  // This is only a part, and the last of its take. The next take, which follows at once, begins with the next part,
  // even if that has no changes. Only the last part's `is_one_transaction` counts.
  bool is_continued = false;
};

// A commit that is larger than this is given in parts of about this size, so that it need not fit into memory.
constexpr size_t kCommitPartBytes = size_t{2} << 20U;

struct TakenCommits {
  std::vector<LocalCommit> commits;
  // Whether the outbox may still have some that had committed when the call began.
  bool has_more = false;
};

// One entry of the table in which the engine keeps what is under way. Keys and values are bytes.
struct JournalEntry {
  std::string key;
  // No value removes the entry.
  std::optional<std::string> value;
};

// A journal that has keys in this range holds writes that the source has not answered, so `tear_down` must refuse.
constexpr std::string_view kFirstProposalKey = "p";
constexpr std::string_view kEndOfProposalKeys = "q";

// The calls need the target's open transaction unless they say otherwise. A key is a row of the view's cells, of which
// only those of the key count. Views are written ones, or were so when their rows were changed, and have a key.
class LocalWrites {
 public:
  // Whether the outbox has anything. It is asked many times a second between transactions, and must be cheap.
  virtual bool has_commits() = 0;
  // Removes the oldest commits from the outbox and returns them: about `most_bytes`, or a part of a large one. Two that
  // touch one row come in the order in which they did.
  virtual TakenCommits take_commits(size_t most_bytes) = 0;
  // Returns the written tables in which the target has found, and mended, a lapse of the capture since the last call.
  // They may have changes that the source never gets. This needs no transaction.
  virtual std::set<TableId> take_uncaptured_tables() { return {}; }

  // Keeps applications from changing these rows until the transaction ends, so that the outbox has all changes of them
  // so far. A key without a row need not be locked. The wait is short, and ends in LockBusy rather than in a deadlock.
  virtual void lock_rows(const TableView& view, std::span<const Row> keys) = 0;
  // The same for whole tables, which may be loading. The views are those of the last `reshape`.
  virtual void lock_tables(std::span<const TableView* const> views) = 0;
  // Whether `begin` keeps all other writers out, so that the two calls above are not needed.
  virtual bool has_one_writer() const = 0;

  // These two are not called between a table's `begin_load` and `finish_load`.
  // Returns the rows that have these keys, in any order, as a RowScan would give them.
  virtual std::vector<std::string> read_rows(const TableView& view, std::span<const Row> keys) = 0;
  // Works like StoredRows::apply, and is given no truncate. But if a change meets a missing row or one in its way, or a
  // constraint or a type refuses it, this changes nothing and returns false, and the transaction goes on.
  virtual bool try_apply(const TableView& view, std::span<const Change> changes) = 0;

  // The journal is this sink's own, and may be large. No key is given twice in one call.
  virtual void write_journal(std::span<const JournalEntry> entries) = 0;
  // Returns the entries from the key `first` on and before `end`, in the order of the keys' bytes: about `most_bytes`,
  // and at least one if there is any. It needs no transaction, and sees the open one. It creates nothing.
  virtual std::vector<JournalEntry> read_journal(std::string_view first, std::string_view end, size_t most_bytes) = 0;

  // Returns the definition keys of the written tables' sequences that have no block of values, or have used so much
  // that the next is due. It is asked about once a second, between transactions.
  virtual std::vector<std::string> wanted_blocks() = 0;
  // How many values to ask for. The origin grants fewer of a sequence that has few left.
  virtual uint64_t block_size(const std::string& /*sequence*/) { return 100'000; }
  // The source has reserved the values from `first` to `last` for this sink. An unknown sequence is ignored.
  virtual void add_block(const std::string& sequence, int64_t first, int64_t last, int64_t increment) = 0;
  // The target was restored from a backup, so the values that it has in hand may have been used already.
  virtual void forget_blocks() = 0;

 protected:
  ~LocalWrites() = default;
};

}  // namespace fanlog
