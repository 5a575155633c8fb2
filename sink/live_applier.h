#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "relay/queue/stream_queue.h"
#include "sink/change_batch.h"
#include "support/error.h"
#include "support/pacing.h"

namespace fanlog {

// The stream cannot bring the target any further, and only a reload can.
class Gap : public Error {
 public:
  Gap(const std::string& sink, const std::string& reason)
      : Error("{}. Run `fanlog reload {}` to load the target again", reason, sink) {}
};

// Asks for the target's open transaction to be rolled back, and for a new start.
struct Rollback {};

// What outlives a connection to the target.
struct ApplyMemory {
  // Where to look for a restatement. If the target has joined the stream already, an order to reload is there.
  std::optional<FrameNumber> join_from;
  // The first piece of a transaction that is not begun again until its end is in the queue.
  std::optional<FrameNumber> wary_of;
};

// Applies the live lane. A commit of the target always ends on a commit of the source.
class LiveApplier {
 public:
  LiveApplier(Replica& replica, StreamQueue& queue, std::string sink, ApplyMemory& memory);

  // Applies one batch: all frames that have come, up to a limit. False if there was none.
  bool work();

  bool has_joined() const { return !joining_; }
  // Whether the target's transaction is open, and waits for more pieces.
  bool in_pieces() const { return first_piece_.has_value(); }
  // Whether the last batch had a frame that somebody may be waiting for.
  bool passed_marker() const { return passed_marker_; }
  bool has_backlog() const;
  // Of the oldest commit in the last batch.
  int64_t batch_time() const { return batch_time_; }

 private:
  bool open_reader();
  std::optional<Frame> next_frame();
  void check_continuity(const Frame& frame) const;
  void read_frame(const Frame& frame);
  void read_rows(const Frame& frame, size_t index);
  void read_event(const Event& event);
  void end_transactions(const Frame& frame);
  void apply_batch();

  Replica& replica_;
  StreamQueue& queue_;
  std::string sink_;
  Audience self_;
  ApplyMemory& memory_;
  bool joining_;

  std::unique_ptr<LaneReader> reader_;
  std::optional<Frame> held_back_;
  // After the last frame that was read.
  std::optional<Progress> read_;
  SectionDecoder decoder_;
  ChangeBatch batch_;
  std::optional<FrameNumber> first_piece_;
  bool skipping_pieces_ = false;
  bool had_event_ = false;
  std::chrono::steady_clock::time_point last_frame_at_;
  bool passed_marker_ = false;
  int64_t batch_time_ = 0;
};

}  // namespace fanlog
