#include "tools/fanlog/monitor/series.h"

#include <algorithm>

namespace fanlog::monitor {
namespace {

void merge(Point& point, const Point& sample) {
  point.receive_lag = std::max(point.receive_lag, sample.receive_lag);
  point.apply_lag = std::max(point.apply_lag, sample.apply_lag);
  point.queue_bytes = std::max(point.queue_bytes, sample.queue_bytes);
  point.rate += (sample.rate - point.rate) / static_cast<float>(++point.samples);
}

}  // namespace

void Series::add(const StatusRow& row, int64_t time) {
  for (size_t span = 0; span < kSpans.size(); ++span) {
    std::deque<Point>& points = points_[span];
    while (!points.empty() && points.front().time < time - kSpans[span].seconds) points.pop_front();
    // The clock was set back.
    while (!points.empty() && points.back().time > time) points.pop_back();
    if (row.state == NodeState::Unreachable) continue;
    const Point sample{time - time % kSpans[span].step, row.receive_lag_seconds, row.apply_lag_seconds,
                       static_cast<float>(row.report->changes_per_second), static_cast<float>(row.report->queue_bytes)};
    !points.empty() && points.back().time == sample.time ? merge(points.back(), sample) : points.push_back(sample);
  }
}

}  // namespace fanlog::monitor
