#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <vector>

#include "sink/apply/change_batch.h"
#include "sink/apply/skipped_file.h"
#include "support/error.h"

namespace fanlog {

class Auditor;

// A change that the target refuses, in a transaction that `fanlog skip` can pass over.
using BadChange = ErrorOf<ErrorKind::BadChange>;

// How far the search for a change that the target refuses has come. It outlives the rollbacks on the way.
struct RefusalSearch {
  // A batch failed, so frames before this one are applied one at a time.
  FrameNumber until = 0;
  // This frame failed, so its changes are applied one at a time.
  std::optional<FrameNumber> suspect;
  // The transactions that the operator has ordered to be passed over.
  std::vector<Position> skips;
};

// Applies the live lane's rows in batches. When the target refuses one, it narrows the search over two rollbacks, so
// that all before the guilty transaction is committed and the error names the table and the key.
class RowApplier {
 public:
  RowApplier(TargetState& state, Auditor& auditor, RefusalSearch& search, ParallelApplier& parallel,
             std::filesystem::path folder)
      : state_(state), auditor_(auditor), search_(search), folder_(std::move(folder)), batch_(state, &parallel) {}

  // These two enclose the pieces of one transaction.
  void begin_transaction(const Position& position);
  void end_transaction();
  // Takes all of a frame's rows for tables that are not loading.
  void add(const FrameHeader& header, std::vector<RowSection> sections);
  // Says that all that was added ends at the session's progress.
  void note_commit() { batch_.note_commit(); }
  // Writes the batch into the target's transaction. Throws Rollback if the target refuses it.
  void flush();
  // Commits the batch, between the source's transactions. Throws as `flush` does.
  void commit();

  // Whether each frame is to be committed by itself.
  bool is_searching(FrameNumber frame) const { return frame < search_.until; }
  bool has_skips() const { return !search_.skips.empty(); }
  size_t bytes() const { return batch_.bytes(); }
  bool is_full() const { return batch_.is_full(); }

 private:
  struct Step {
    uint32_t commit;
    TableId table;
    Change change;
    const Commit* source;
  };

  static std::vector<Step> in_source_order(const std::vector<RowSection>& sections);
  void apply_one_by_one(const FrameHeader& header, const std::vector<Step>& steps);
  void apply_or_skip(const Step& step);
  void count_conflicts(TableId table, const Drift& drift);

  TargetState& state_;
  Auditor& auditor_;
  RefusalSearch& search_;
  std::filesystem::path folder_;
  ChangeBatch batch_;
  FrameNumber last_frame_ = 0;
  std::optional<SkippedFile> skipped_;
  std::set<TableId> skipped_tables_;
};

}  // namespace fanlog
