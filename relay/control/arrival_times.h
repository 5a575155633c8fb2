#pragma once

#include <deque>
#include <optional>

#include "scheme/ids.h"
#include "support/runtime/clock.h"

namespace fanlog::link {

// Remembers when the frames that wait in a queue arrived. That gives a lag which needs no other host's clock, and which
// goes on growing while apply is stuck.
class ArrivalTimes {
 public:
  // All frames before `received` are there.
  void note(FrameNumber received, Instant now) {
    if (received < received_) spans_.clear();
    const bool is_news = received != received_;
    received_ = received;
    if (!is_news) return;
    // Spans widen with the wait, so a year's backlog has about a thousand.
    if (!spans_.empty() && (now - spans_.back().from) * kSpansInWait < now - spans_.front().from) {
      spans_.back().end = received;
    } else {
      spans_.push_back({now, received});
    }
  }

  void forget_before(FrameNumber frame) {
    while (!spans_.empty() && spans_.front().end <= frame) spans_.pop_front();
  }

  // Nothing if the frame has not come.
  std::optional<Instant> of(FrameNumber frame) const {
    for (const Span& span : spans_) {
      if (frame < span.end) return span.from;
    }
    return std::nullopt;
  }

 private:
  static constexpr int kSpansInWait = 64;

  // A span covers the frames from the end of the one before it up to `end`.
  struct Span {
    Instant from;
    FrameNumber end = 0;
  };

  std::deque<Span> spans_;
  FrameNumber received_ = 0;
};

}  // namespace fanlog::link
