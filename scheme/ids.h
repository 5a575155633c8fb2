#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fanlog {

// Fanlog's own ids. They stay the same through renames.
using TableId = uint64_t;
using ColumnId = uint32_t;

// Frames count from 0 in each lane.
using FrameNumber = uint64_t;

using LaneId = uint64_t;
constexpr LaneId kLiveLane = 0;

// Stands for a sink's name in frame headers. A topology in which two names share an id is refused.
using SinkId = uint32_t;
SinkId sink_id(std::string_view name);

// Sinks in ascending order.
using Audience = std::vector<SinkId>;

// A point between two commits of the live lane: the next one is commit `commit` of frame `frame`.
struct Position {
  uint64_t epoch = 0;
  FrameNumber frame = 0;
  uint32_t commit = 0;

  bool operator==(const Position&) const = default;
};

// "EPOCH/FRAME/COMMIT"
std::string to_string(const Position& position);

}  // namespace fanlog
