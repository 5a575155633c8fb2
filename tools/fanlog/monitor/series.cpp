#include "tools/fanlog/monitor/series.h"

#include <algorithm>

namespace fanlog::monitor {
namespace {

void merge(Point& point, const StatusRow& row) {
  point.receive_lag = std::max<std::optional<float>>(point.receive_lag, row.receive_lag_seconds);
  point.apply_lag = std::max<std::optional<float>>(point.apply_lag, row.apply_lag_seconds);
  point.queue_bytes = std::max(point.queue_bytes.value_or(0), static_cast<float>(row.report->queue_bytes));
  const float mean = point.rate.value_or(0);
  point.rate = mean + (static_cast<float>(row.report->changes_per_second) - mean) / static_cast<float>(++point.samples);
}

}  // namespace

void Series::add(const StatusRow& row, int64_t time) {
  for (size_t span = 0; span < kSpans.size(); ++span) {
    std::deque<Point>& points = points_[span];
    while (!points.empty() && points.front().time < time - kSpans[span].seconds) points.pop_front();
    // The clock was set back.
    while (!points.empty() && points.back().time > time) points.pop_back();
    const int64_t start = time - time % kSpans[span].step;
    if (points.empty() || points.back().time != start) points.push_back({start});
    if (row.state != NodeState::Unreachable) merge(points.back(), row);
  }
}

}  // namespace fanlog::monitor
