#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "relay/net/message.h"
#include "relay/node/peers.h"
#include "relay/queue/disk_queue.h"
#include "relay/transfer/cursors.h"
#include "relay/transfer/recovery_progress.h"
#include "support/runtime/clock.h"

namespace fanlog::link {

// The link side of recovering an origin that has lost its folder. It gives the children a copy of the origin's
// checkpoint to keep, and later fetches that copy and their newest frames back into the queue. It only moves bytes:
// origin/recovery.h decides when to recover, rebuilds the scheme and begins the new epoch.
//
// Only `keep`, `recover` and `end` may be called from other threads.
class OriginRecovery {
 public:
  using Verify = std::function<bool(const Frame&)>;

  // The references must outlive it.
  OriginRecovery(DiskQueue& queue, const Peers& peers, const Cursors& cursors, const Clock& clock, Verify verify,
                 Send send);

  void keep(CheckpointCopy checkpoint_copy);
  // The first call begins to fill the empty live lane. A silent child is waited for longer while no other has reached
  // the source position `needed`.
  RecoveryProgress recover(const SourcePosition& needed);
  void end();
  bool is_active() const;

  // Has the child send its frames from `from` on, outside any recovery.
  void recall_from(const std::string& child, FrameNumber from) const { send_(child, Recall{from}); }

  void on_message(const std::string& child, const Body& body);
  void on_closed(const std::string& child);
  void tick();

 private:
  void give_checkpoint_copy(const std::string& child);
  void ask(const std::string& child);
  void choose_child();
  void take_frames(const Recalled& recalled);
  void begin_anew();

  DiskQueue& queue_;
  const Peers& peers_;
  const Cursors& cursors_;
  const Clock& clock_;
  const Verify verify_;
  const Send send_;

  mutable std::mutex mutex_;
  std::optional<CheckpointCopy> checkpoint_copy_;
  // Lists each child that has a session, and whether it has been given the copy in that session.
  std::map<std::string, bool> has_checkpoint_copy_;

  std::optional<RecoveryProgress> recovery_;
  SourcePosition needed_;
  std::map<std::string, Recalled> answers_;
  Instant first_answer_at_;
  FrameNumber next_ = 0;
  Instant asked_at_;
};

// A child calls this with its origin's message, to store a checkpoint copy or answer a recall through `send`.
void help_origin(DiskQueue& queue, const Body& body, const std::function<void(Body)>& send);

// Returns the first live frame at or after `from` that lacks a section which `sinks` need. One call reads a bounded
// number of frames, so call it again from its result until that no longer advances.
FrameNumber end_of_cover(DiskQueue& queue, FrameNumber from, const Audience& sinks);

}  // namespace fanlog::link
