#pragma once

#include <cstdint>
#include <deque>

#include "scheme/ids.h"
#include "support/runtime/clock.h"

namespace fanlog {

// Decides how far a load lane may run ahead of its sinks. What it has sent and they have not applied takes room in the
// queues on its way, which other loads need too. So it leads its fastest sink by about what that takes in ten seconds,
// and its slowest by no more than an eighth of the smallest of those queues.
class LanePace {
 public:
  // Each of the sinks has applied the frames before its number here.
  struct Sinks {
    FrameNumber fastest = 0;
    FrameNumber slowest = 0;
    uint64_t smallest_queue = UINT64_MAX;
  };

  LanePace(uint64_t most_frames_ahead, Instant now);

  // The frames before `next` hold `total_bytes`. Call it between steps.
  void note_sent(FrameNumber next, uint64_t total_bytes);
  void note_sinks(const Sinks& sinks, Instant now);

  // Whether to read another range of the table.
  bool wants_range() const { return is_within(1); }
  // Whether to send another step. This allows more, so that a fast sink gets a whole range without a detour to the
  // disk.
  bool takes_step() const { return is_within(2); }
  // Whether the fastest sink has so little left to apply that it is about to wait for the source.
  bool has_waiting_sink() const { return sent_.back().next <= sinks_.fastest + most_frames_ahead_ / 16; }
  // Whether the fastest sink spends most of its time waiting for the slowest.
  bool is_held_by_slowest() const;

 private:
  struct Sent {
    FrameNumber next = 0;
    uint64_t total_bytes = 0;
  };

  bool is_within(uint64_t leads) const;
  uint64_t bytes_before(FrameNumber frame) const;
  uint64_t bytes_from(FrameNumber frame) const { return sent_.back().total_bytes - bytes_before(frame); }
  uint64_t share_of_queue() const;

  uint64_t most_frames_ahead_;
  std::deque<Sent> sent_{Sent()};
  Sinks sinks_;
  Instant noted_at_;

  // The pace is measured over periods of a few seconds.
  Instant period_began_;
  uint64_t applied_before_period_ = 0;
  uint64_t applied_in_last_period_;
  Instant::duration idle_in_period_{};
  bool is_idle_ = false;
};

}  // namespace fanlog
