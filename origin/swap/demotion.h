#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <stop_token>

#include "origin/notes.h"
#include "origin/source.h"
#include "relay/control/slow_requests.h"
#include "scheme/handover_state.h"

// The old origin's part in a role swap. A commit after the stream's last frame would reach no other database, so the
// origin closes its source to writes, captures up to a marker, and ends there. It stays so, also across restarts, until
// it is made a sink or the swap is called off.
namespace fanlog {

class Demotion {
 public:
  Demotion(const OriginContext& origin, Source& source, Requests& requests)
      : origin_(origin), source_(source), requests_(requests), notes_(origin.folder) {}

  // Answers Examine, Close and Reopen on the links' thread, and does not block.
  ControlReply answer(const ControlRequest& request);
  // Writes the last frame at the marker of a Close request, and then throws to end the capture.
  void hand_over(const ControlRequest& request, LiveWriter& live);
  // The origin's own writes to the source hold this, so that closing the source waits for them.
  std::mutex& writing_turn() { return writing_turn_; }

 private:
  std::unique_ptr<DemotionSession> connect(const std::stop_token& stop);
  ControlReply examine(bool takes_inventory, const std::stop_token& stop);
  ControlReply close(const std::stop_token& stop);
  ControlReply reopen(const std::stop_token& stop);

  const OriginContext& origin_;
  Source& source_;
  Requests& requests_;
  const OriginNotes notes_;
  // This keeps the writing of the last frame apart from calling the swap off.
  std::mutex mutex_;
  std::mutex writing_turn_;
  // It comes last, as it waits for work that uses the others.
  SlowRequests slow_;
};

// Throws a Halt with the ways on if the last frame is written.
void require_no_handover(const OriginContext& origin);

// Turns the database of a sink that was the origin into a target, and does nothing if it shows no trace of that. It
// calls `join` first if the rows are known to be the stream's.
void step_down(StandbySession& database, const std::filesystem::path& folder, StreamQueue& queue,
               const std::function<void(const HandoverState&)>& join);

}  // namespace fanlog
