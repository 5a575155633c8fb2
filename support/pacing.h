#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace fanlog {

inline int64_t microseconds_since_1970() {
  return std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

// Never negative, though the time may be from another host's clock.
inline double seconds_since(int64_t microseconds) {
  return static_cast<double>(std::max<int64_t>(0, microseconds_since_1970() - microseconds)) / 1e6;
}

// Sleeps for `time` or until a stop is requested. True if none is.
inline bool rest(const std::stop_token& stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
}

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

// Says yes at most once an interval, and the first time.
class Every {
 public:
  explicit Every(std::chrono::milliseconds interval) : interval_(interval) {}

  bool due() {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return false;
    next_ = now + interval_;
    return true;
  }

 private:
  std::chrono::milliseconds interval_;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace fanlog
