#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "tools/fanlog/status/rows.h"

namespace fanlog::monitor {

// A node's figures over one step of time: the mean of its rate, and the peak of the others. It has none of them if the
// node was silent throughout.
struct Point {
  // The step's start, in seconds since 1970.
  int64_t time = 0;
  std::optional<float> receive_lag;
  std::optional<float> apply_lag;
  std::optional<float> rate;
  std::optional<float> queue_bytes;
  uint32_t samples = 0;
};

// A node's last day, in steps that grow with the span that is looked at.
class Series {
 public:
  struct Span {
    int64_t seconds;
    int64_t step;
  };
  static constexpr std::array<Span, 3> kSpans{{{600, 1}, {7200, 15}, {86400, 180}}};

  void add(const StatusRow& row, int64_t time);
  // Gives the points of `kSpans[span]`, oldest first.
  std::vector<Point> points(size_t span) const { return {points_.at(span).begin(), points_.at(span).end()}; }

 private:
  std::array<std::deque<Point>, kSpans.size()> points_;
};

}  // namespace fanlog::monitor
