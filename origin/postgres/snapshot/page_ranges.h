#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "support/error.h"
#include "support/runtime/pacing.h"

namespace fanlog::pg_source {

// Cuts a table's pages into ranges that take about half a second each to read.
//
// All of them must be read under one snapshot, in which no row moves. Under several, an update could carry a row from
// one range into another, and without a key the sink could not tell from the change whether its copy has that row.
class PageRanges {
 public:
  // `table_bytes` includes the table's TOAST.
  PageRanges(uint64_t pages, uint64_t table_bytes, uint64_t range_bytes)
      : pages_(pages),
        longest_(
            std::max<uint64_t>(1, range_bytes / std::max<uint64_t>(1, table_bytes / std::max<uint64_t>(1, pages)))),
        shortest_(longest_ / 16 + 1),
        length_(shortest_) {}

  // Returns the condition that selects the next range.
  std::string begin_next() {
    const uint64_t first = std::exchange(next_, std::min(pages_, next_ + length_));
    began_ = steady_now();
    return fmt::format("ctid >= '({},0)' and ctid < '({},0)'", first, next_);
  }

  void end_range() {
    const Instant::duration taken = steady_now() - began_;
    if (taken < kUsualTime / 2) length_ = std::min(longest_, length_ * 2);
    if (taken > kUsualTime) length_ = std::max(shortest_, length_ / 2);
  }

  // Whether the range that was begun last is the table's last.
  bool is_at_end() const { return next_ == pages_; }

 private:
  static constexpr std::chrono::milliseconds kUsualTime{500};

  uint64_t pages_;
  uint64_t longest_;
  uint64_t shortest_;
  uint64_t length_;
  uint64_t next_ = 0;
  Instant began_;
};

}  // namespace fanlog::pg_source
