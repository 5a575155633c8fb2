#pragma once

#include <chrono>
#include <optional>

#include "sink/apply/live_applier.h"
#include "sink/load/load_receiver.h"

namespace fanlog {

// What the keeper has learnt that must outlive a rollback.
struct BacklogMemory {
  // How often the present loads have started again for lack of room, though rows were under way.
  unsigned restarts = 0;
  LoadDeferral deferral;
};

// Tells the queue which frames a sink still needs, for one opening of the target.
//
// A sink keeps frames for work that only further frames can end: an open transaction, a load or an audit. If those fill
// the disk, waiting would never end. So the keeper then has that work give way, and what is cheapest to repeat goes
// first. backlog_keeper.cpp has the cases.
class BacklogKeeper {
 public:
  BacklogKeeper(const SinkContext& context, LiveApplier& live, LoadReceiver& loads, Auditor& auditor,
                ApplyMemory& apply_memory, BacklogMemory& memory);

  // Flushes the target, and releases what neither a crash of it nor a load or an audit will need. Call it between the
  // source's transactions.
  void release();
  // The same for a sink that is busy with changes, which should not wait for the target's disk. Where nothing needs the
  // room, it releases only what the previous call could have.
  void release_without_waiting();
  // Call it after each round. `idle` says that the round found nothing to do. Returns true if there is more to do now.
  // May throw Rollback.
  bool make_room(bool idle, bool loaded);

 private:
  bool waits_for(FrameNumber frame) const { return queue_.waits_for_release(kLiveLane, frame); }
  bool needs_only_its_position() const;
  FrameNumber first_for_loads() const;
  FrameNumber first_for_loads_and_audits() const;
  void note_load_progress();
  bool loads_may_still_end() const;
  bool pass_transaction_through();
  bool give_way_between_transactions();
  void let_loads_give_way(bool in_one_snapshot);

  const SinkContext& context_;
  TargetState& state_;
  StreamQueue& queue_;
  LiveApplier& live_;
  LoadReceiver& loads_;
  Auditor& auditor_;
  ApplyMemory& apply_memory_;
  BacklogMemory& memory_;

  // The oldest frame that the target needed at the previous release, if only its position mattered then.
  std::optional<FrameNumber> needed_before_;
  // When a load last made progress, or none was under way, and where the live lane stood then.
  Instant loaded_at_;
  FrameNumber loaded_at_frame_ = 0;
};

}  // namespace fanlog
