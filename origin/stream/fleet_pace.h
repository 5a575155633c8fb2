#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string>

#include "topology/topology.h"

namespace fanlog {

// Every sink gets every frame's header, signature and proof, as only those show that nothing was withheld from it. If
// each transaction of a fleet had a frame, a sink's bytes would grow with its siblings' traffic. So the more sinks a
// frame holds nothing for, the longer it follows the last such frame, and the more it gathers meanwhile.
class FleetPace {
 public:
  // Frames that leave out no more sinks than this never wait.
  static constexpr size_t kFewSinks = 8;

  FleetPace() = default;
  FleetPace(const Topology& topology, const std::string& stream) : sinks_(topology.sinks_of(stream).size()) {
    if (const NodeSpec* origin = topology.find_origin(stream)) longest_ = origin->max_bundle_delay;
  }

  size_t sinks() const { return sinks_; }

  // The least time between two frames that concern only this many sinks.
  std::chrono::milliseconds interval(size_t concerned) const {
    const size_t left_out = sinks_ - std::min(sinks_, concerned);
    if (left_out <= kFewSinks) return {};
    return std::min(longest_, kIntervalForEachSink * static_cast<int64_t>(left_out));
  }

 private:
  static constexpr std::chrono::milliseconds kIntervalForEachSink{20};

  size_t sinks_ = 0;
  std::chrono::milliseconds longest_{0};
};

}  // namespace fanlog
