#pragma once

#include <cstdint>
#include <deque>

#include "support/runtime/clock.h"

namespace fanlog::link {

// Times the pings of one session. The other end answers each, in order.
class RoundTrips {
 public:
  void on_ping(Instant now) { unanswered_.push_back(now); }
  void on_answer(Instant now);

  uint64_t pings() const { return answers_ + unanswered_.size(); }
  uint64_t answers() const { return answers_; }
  // How long the oldest ping that has no answer has waited.
  Instant::duration longest_wait(Instant now) const;

  // The next three are 0 until a ping has been timed.
  bool is_known() const { return !samples_.empty(); }
  Instant::duration latest() const { return shortest_of_last(1); }
  // What the link has shown in the last seconds, with its queues but without outliers.
  Instant::duration usual() const { return shortest_of_last(8); }
  // What it has shown at best in the last minute or so.
  Instant::duration best() const { return shortest_of_last(kMostSamples); }

 private:
  static constexpr size_t kMostSamples = 64;

  Instant::duration shortest_of_last(size_t count) const;

  std::deque<Instant> unanswered_;
  std::deque<Instant::duration> samples_;
  uint64_t answers_ = 0;
  Instant first_answer_at_;
};

}  // namespace fanlog::link
