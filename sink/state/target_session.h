#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "sink/records.h"
#include "sink/target/side_writer.h"
#include "sink/target/stored_rows.h"
#include "sink/target/target.h"

namespace fanlog {

// The sink's records in a target, by key.
using TargetRecords = std::map<std::string, std::string>;

// One opening of a target: its transactions, and the progress that each of them commits.
//
// If rows and position were committed apart, a crash between the two would lose changes or apply them twice. So there
// is no way to commit here that does not write the progress too. That write also checks the former record, which shows
// when a target was restored from a backup under a running sink.
class TargetSession {
 public:
  explicit TargetSession(std::unique_ptr<Target> target) : target_(std::move(target)) {}

  // Takes the progress from the target, and returns all records. There are none until the sink has joined the stream.
  TargetRecords read_records();

  // Gives the target for calls that need no transaction.
  Target& target() const { return *target_; }
  // Begins a transaction unless one is open, and gives the target for writing.
  Target& begin();
  bool in_transaction() const { return in_transaction_; }

  // This is empty until the sink has joined the stream.
  const std::optional<Progress>& progress() const { return progress_; }
  // This leaves out the open transaction, and is all zeros if nothing was ever committed.
  const Progress& committed_progress() const { return committed_progress_; }
  void set_progress(Progress progress);
  // Notes the format of the records, which a sink does as it joins.
  void write_format();

  // Commits a side transaction with `progress`, between the session's own transactions.
  void commit_with(SideWork& side, Progress progress);
  // The same for a side transaction with the front of what the present progress covers. The rest is still to come.
  void commit_front_with(SideWork& side, Progress progress);
  // Commits a batch with the present progress by StoredRows::try_commit, and returns what that does.
  bool try_commit(std::span<const TableChanges> batch);

 private:
  // Only the whole state may commit, as its other parts have records to write first.
  friend class TargetState;
  void commit();
  void flush();
  void flush_earlier();

  std::unique_ptr<Target> target_;
  bool in_transaction_ = false;
  // An earlier instance of the sink may have left commits that are not durable.
  bool unflushed_ = true;
  std::optional<Progress> progress_;
  bool progress_changed_ = false;
  Progress committed_progress_;
  std::optional<std::string> progress_record_;
};

}  // namespace fanlog
