#pragma once

#include <algorithm>
#include <chrono>

#include "support/runtime/pacing.h"

namespace fanlog {

// Keeps a sink off a fast path that has failed, as each failure is work done twice and an error in the target's log.
// The pause doubles for as long as the failures go on.
class Cooldown {
 public:
  bool is_active() const { return pause_.count() != 0 && steady_now() < until_; }

  void note_failure() {
    const Instant now = steady_now();
    pause_ = now - until_ > kLongest ? kShortest : std::clamp(2 * pause_, kShortest, kLongest);
    until_ = now + pause_;
  }

 private:
  static constexpr std::chrono::seconds kShortest{1};
  static constexpr std::chrono::seconds kLongest{64};

  std::chrono::seconds pause_{0};
  Instant until_;
};

}  // namespace fanlog
