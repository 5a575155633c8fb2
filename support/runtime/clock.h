#pragma once

#include <chrono>
#include <cstdint>

namespace fanlog {

using Instant = std::chrono::steady_clock::time_point;

// Time, so that a simulator can supply its own.
class Clock {
 public:
  virtual ~Clock() = default;

  // Never goes back.
  virtual Instant now() const = 0;
  // Microseconds since 1970. It may jump.
  virtual int64_t wall_time() const = 0;
};

const Clock& real_clock();

}  // namespace fanlog
