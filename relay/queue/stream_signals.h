#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "relay/control/apply_tracker.h"
#include "relay/control/trouble.h"
#include "scheme/ids.h"
#include "support/runtime/threads.h"

namespace fanlog {

// Where an empty live lane is to start. The role decides this, and the links follow.
struct Intake {
  // Changes with each decision, which voids whatever the links have concluded from an earlier one.
  uint64_t generation = 0;
  // Whether the role has decided at all.
  bool told = false;
  // Empty if any frame will do.
  std::optional<FrameNumber> start;
  // 0 if any epoch will do.
  Epoch epoch = 0;
};

// Tells an origin that another instance of it has taken the stream over, so that it must confirm nothing more.
struct Fence {
  // Names both epochs, and says what the operator should do.
  std::string message;
};

// The mailbox between the link thread of one stream and the threads of the node's role, which is capture or apply.
// Nothing in it is stored. Safe to call from any thread.
class StreamSignals {
 public:
  // Counts each frame that arrives, each change of the gap, the fence, the room or a lane's fate, and each `wake`.
  // On an origin it leaves out the live frames that hold only whole transactions of rows.
  // Read it before looking for work and pass it to `await_activity`, so that nothing in between is missed.
  uint64_t activity() const;
  // Returns when `activity` is no longer `seen`, or after `patience`.
  void await_activity(uint64_t seen, std::chrono::milliseconds patience) const;
  void wake();

  // Why the live lane cannot go on: every parent has answered, and lacks its next frame or has another history.
  // Empty if it can.
  std::string gap() const;
  // Does nothing unless `generation` is still the intake's.
  void set_gap(const std::string& gap, uint64_t generation);

  // The oldest live frame that a parent offers. Empty while none offers any.
  std::optional<FrameNumber> oldest_offered() const;
  void set_oldest_offered(std::optional<FrameNumber> frame);

  // Empty unless this node is an origin that is fenced.
  std::optional<Fence> fence() const;
  void set_fence(Fence fence);

  Intake intake() const;

  // Where every thread of the stream says what holds it up.
  Troubles& troubles() { return troubles_; }
  ApplyTracker& apply_tracker() { return apply_tracker_; }

 private:
  // Only the queue may change the intake, as no frame may be arriving meanwhile.
  friend class DiskQueue;
  // Begins a new generation. The gap and the fence concern the lane as it was, so they are cleared.
  void restart_intake(std::optional<FrameNumber> start, Epoch epoch);

  mutable std::mutex mutex_;
  mutable Condition activity_changed_;
  uint64_t activity_ = 0;
  Intake intake_;
  std::string gap_;
  std::optional<FrameNumber> oldest_offered_;
  std::optional<Fence> fence_;
  Troubles troubles_;
  ApplyTracker apply_tracker_;
};

}  // namespace fanlog
