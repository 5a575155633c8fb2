#pragma once

#include <map>
#include <memory>
#include <vector>

#include "sink/target/change_writer.h"
#include "sink/target_state.h"

namespace fanlog {

class ParallelApplier;

// Throws an Error unless the section's rows have the view's cells.
void require_fit(const RowSection& section, const TableView* view);

// The changes of many frames, on their way into the target's transaction.
class ChangeBatch {
 public:
  // `parallel` may be null.
  explicit ChangeBatch(TargetState& state, ParallelApplier* parallel = nullptr)
      : state_(state),
        parallel_(parallel),
        writer_(state.session.target().new_writer()),
        full_bytes_(state.session.target().traits().batch_bytes) {}

  void add(const Position& start, std::vector<RowSection> sections) { writer_->add(start, std::move(sections)); }
  // Says that the batch ends on a commit of the source, at the session's progress.
  void note_commit();
  size_t bytes() const { return writer_->bytes(); }
  bool is_full() const { return bytes() >= full_bytes_; }

  // Commits the batch with the session's progress by a faster way than `write` and a commit, if one suits it. Those
  // two must follow all the same, for whatever is left.
  void commit_by_fast_path();
  // Writes and forgets the changes. Returns the tables whose rows disagreed with them.
  std::map<TableId, Drift> write();
  // Writes one change at once, at the sink's present position. The batch must be empty.
  Drift write_one(const TableView& view, const Commit& commit, const Change& change);

 private:
  // The changes of the tables that applications write too.
  std::vector<TableChanges> guarded_changes();

  TargetState& state_;
  ParallelApplier* parallel_;
  std::unique_ptr<ChangeWriter> writer_;
  size_t full_bytes_;
};

}  // namespace fanlog
