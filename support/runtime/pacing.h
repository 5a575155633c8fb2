#pragma once

#include <algorithm>
#include <chrono>
#include <stop_token>

#include "support/runtime/runtime.h"

// Telling the time and letting it pass, all by the Runtime's clock.
namespace fanlog {

inline Instant steady_now() { return runtime().now(); }

inline int64_t microseconds_since_1970() { return runtime().wall_time(); }

// Never negative, though the time may be from another host's clock.
inline double seconds_since(int64_t microseconds) {
  return static_cast<double>(std::max<int64_t>(0, microseconds_since_1970() - microseconds)) / 1e6;
}

// Sleeps for `time` or until a stop is requested. Returns false if one is.
bool rest(const std::stop_token& stop, Instant::duration time);

inline void sleep_for(Instant::duration time) { rest({}, time); }

// Pauses between tries that keep failing: short at first, then longer.
class Backoff {
 public:
  explicit Backoff(std::chrono::milliseconds longest) : longest_(longest) {}

  std::chrono::milliseconds next() {
    pause_ = std::min(longest_, std::max(pause_ * 2, kShortest));
    return pause_;
  }
  void reset() { pause_ = {}; }

 private:
  static constexpr std::chrono::milliseconds kShortest{50};

  std::chrono::milliseconds longest_;
  std::chrono::milliseconds pause_{};
};

// Limits how often something is done. It is due the first time that it is asked, and then at most once an interval.
class Every {
 public:
  explicit Every(std::chrono::milliseconds interval) : interval_(interval) {}

  bool due() {
    const Instant now = steady_now();
    if (now < next_) return false;
    next_ = now + interval_;
    return true;
  }

 private:
  std::chrono::milliseconds interval_;
  Instant next_;
};

}  // namespace fanlog
