#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "sink/apply/row_applier.h"
#include "sink/context.h"

namespace fanlog {

// Keeps a sink from the commits that its `delay` or a pause forbids. It is asked before each transaction is begun, as a
// feed could not take one back.
class ApplyGate {
 public:
  explicit ApplyGate(const SinkContext& context)
      : state_(context.state), queue_(context.queue), recipient_(context.recipient) {}

  // Takes the sink's part of the active topology, before each batch. Says whether there is a new pause.
  bool obey(const NodeSpec& sink, uint64_t version);
  // Call this when the sink joins the stream. A load brings the source's present rows, which cannot be delayed, so the
  // delay is suspended until the first tables go live.
  void note_join();

  // Whether the frame, which is not in the middle of a transaction, must wait.
  // `cannot_see_end` says that the frame begins a transaction whose end will not come before it is applied.
  bool stops(const Frame& frame, bool joining, bool cannot_see_end);
  // Whether the pause may lie among the commits of the frame that was stopped, and `apply_front` has yet to look.
  bool may_split(const Frame& frame) const;
  // Applies the frame's commits before the pause, and moves the position to it.
  void apply_front(const Frame& frame, RowApplier& rows);

  bool holds() const { return hold_ != Hold::None || is_paused(); }
  bool is_paused() const { return hold_ == Hold::Pause || (pause_ && !pause_->time && !pause_->position); }
  // Whether it holds for a delay or a pause, and not merely for the end of a transaction.
  bool awaits_its_time() const { return hold_ == Hold::Delay || is_paused(); }
  // The time of the commit that waits, or 0.
  int64_t held_time() const { return hold_ == Hold::None ? 0 : held_time_; }
  std::chrono::seconds delay() const { return delay_; }
  uint64_t version() const { return version_; }

 private:
  enum class Hold { None, Delay, Pause, Unfinished };

  // Looks ahead for the last frame of a transaction, as only that has the commit's time.
  struct Scout {
    FrameNumber first = 0;
    std::unique_ptr<LaneReader> reader;
    // The pieces are sent after their commit, so that is no later than this.
    int64_t seen_at = 0;
    std::optional<Frame> last;
  };

  const FrameHeader* end_of(const Frame& frame);
  bool delays() const;

  TargetState& state_;
  StreamQueue& queue_;
  Recipient& recipient_;
  uint64_t version_ = 0;
  std::chrono::seconds delay_{0};
  std::optional<Pause> pause_;

  Hold hold_ = Hold::None;
  int64_t held_time_ = 0;
  bool has_split_ = false;
  Scout scout_;
};

}  // namespace fanlog
