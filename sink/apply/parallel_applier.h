#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "sink/context.h"
#include "sink/target/change_writer.h"
#include "sink/target/cooldown.h"
#include "support/runtime/threads.h"

namespace fanlog {

// Applies a large batch over several connections. parallel_applier.cpp says why readers cannot tell.
class ParallelApplier {
 public:
  // `cooldown` belongs to the caller, so that it survives a rollback.
  ParallelApplier(const SinkContext& context, Cooldown& cooldown);

  // With 0, the sink's limits decide.
  void set_connections(size_t count);
  // Whether a batch may be applied in this way at all now.
  bool is_on() const;

  // Says that the batch, which has `bytes` so far, ends on a commit of the source, at the session's progress.
  void note_commit(const ChangesByTable& batch, size_t bytes);
  // Call this whenever the batch is written in another way.
  void forget_cuts() { cuts_.clear(); }
  // Commits as much of the batch's front as it can, which is mostly all or nothing, and removes that from the batch.
  // The batch must end at the session's progress, and no transaction may be open. Throws Unavailable if a commit fails.
  void commit(ChangesByTable& batch, size_t bytes);

  // Closes the connections, as must happen before a change of shape.
  void disconnect() { idle_.clear(); }
  void disconnect_if_unused();

 private:
  // Where a slice ends.
  struct Cut {
    Progress progress;
    size_t bytes = 0;
    std::map<TableId, size_t> changes;
  };

  struct Table {
    const TableView* view = nullptr;
    std::span<const Change> changes;
    // Where each slice ends in `changes`.
    std::vector<size_t> ends;
    std::vector<bool> waiting;

    size_t begin_of(size_t slice) const { return slice == 0 ? 0 : ends[slice - 1]; }
  };

  struct OpenSlice {
    std::unique_ptr<SideTransaction> side;
    // This member comes last, as its destructor waits for the thread that uses the other.
    Task<bool> written;
  };

  void cut(const ChangesByTable& batch, size_t bytes);
  void join_slices(size_t count);
  std::vector<Table> plan(std::span<const TableChanges> whole, size_t width) const;
  size_t connect(size_t wanted);
  size_t run(const std::vector<Table>& tables, size_t width);
  bool finish(const std::vector<Table>& tables, size_t slice, OpenSlice& open);
  static bool write(const std::vector<Table>& tables, size_t slice, bool waiting, SideTransaction& side);

  TargetState& state_;
  SinkLimits limits_;
  TargetObserver* observer_;
  Cooldown& cooldown_;
  size_t connections_;
  std::vector<Cut> cuts_;
  std::vector<std::unique_ptr<SideTransaction>> idle_;
  Instant used_at_;
};

}  // namespace fanlog
