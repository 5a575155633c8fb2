#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace fanlog::pg_source {

// How long to leave a busy walsender alone between two reads.
//
// Each read becomes a frame, whose sync competes with the source's commits, and a transaction on every target. So a few
// milliseconds of lag buy a busy source much relief.
//
// A walsender makes one send a message, and most of a send's cost is its packet. Once the receiver's window is full,
// sends only queue up, and leave as a few large packets at the next read. So within one host the window is kept narrow,
// and a flood of messages gets naps that are long enough to fill it. Between hosts a narrow window would bound the
// throughput.
class ReadPace {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr int kNarrowWindowBytes = 128 << 10;

  explicit ReadPace(bool window_is_narrow) : window_is_narrow_(window_is_narrow) {}

  // A walsender alternates between decoding and sending, so the rate is taken over more than one read.
  void count(size_t messages, Time now) {
    if (now - period_start_ >= kPeriod) {
      before_ = now - period_start_ < 2 * kPeriod ? present_ : 0;
      present_ = 0;
      period_start_ = now;
    }
    present_ += messages;
  }

  std::chrono::milliseconds nap(bool in_large_transaction) const {
    const size_t messages = std::max(before_, present_);
    if (window_is_narrow_ && messages >= (in_large_transaction ? kBusyInPeriod : kFloodInPeriod)) return kLongNap;
    return messages >= kBusyInPeriod ? kShortNap : std::chrono::milliseconds();
  }

 private:
  static constexpr std::chrono::milliseconds kPeriod{100};
  static constexpr std::chrono::milliseconds kShortNap{8};
  static constexpr std::chrono::milliseconds kLongNap{16};
  static constexpr size_t kBusyInPeriod = 600;
  static constexpr size_t kFloodInPeriod = 4000;

  bool window_is_narrow_;
  Time period_start_;
  size_t before_ = 0;
  size_t present_ = 0;
};

}  // namespace fanlog::pg_source
