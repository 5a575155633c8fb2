#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include "support/runtime/clock.h"

namespace fanlog {

// Decides when a failure of capture is over. A capture that fails at one record connects and reads well up to that
// record on every try, so neither shows that anything is cured. It has to outlast the failed try, and read further.
class CaptureRelapse {
 public:
  void note_failure(Instant now) {
    if (reading_since_) {
      // A try that ran without trouble for days says nothing of how long the next one needs to reach its end.
      probation_ = kLeastProbation + (is_failing_ ? std::min(2 * (now - *reading_since_), kLongestProbation) : kNone);
      failed_at_ = std::max(failed_at_.value_or(0), read_);
    }
    is_failing_ = true;
    reading_since_.reset();
  }

  // Takes how far the source's log is read and written, and says whether capture is free of trouble.
  bool note_progress(uint64_t read, uint64_t written, Instant now) {
    if (!reading_since_) reading_since_ = now;
    read_ = read;
    if (failed_at_ && (now - *reading_since_ < probation_ || (read <= *failed_at_ && read < written))) return false;
    failed_at_.reset();
    is_failing_ = false;
    return true;
  }

 private:
  static constexpr Instant::duration kNone{};
  static constexpr Instant::duration kLeastProbation = std::chrono::milliseconds(200);
  static constexpr Instant::duration kLongestProbation = std::chrono::seconds(30);

  bool is_failing_ = false;
  std::optional<Instant> reading_since_;
  uint64_t read_ = 0;
  // The furthest that a failed try has read. It is empty if only connecting has failed.
  std::optional<uint64_t> failed_at_;
  Instant::duration probation_{};
};

}  // namespace fanlog
