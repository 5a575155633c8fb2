#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/tagged.h"

namespace fanlog {

// The stream's ids of tables and columns. They stay the same through renames and role swaps.
using TableId = Tagged<struct TableTag>;
using ColumnId = Tagged<struct ColumnTag, uint32_t>;

// The source's id of a transaction. It never wraps around.
using TransactionId = Tagged<struct TransactionTag>;

// An epoch is the part of a stream that one origin wrote. See scheme/frames/epoch.h.
using Epoch = Tagged<struct EpochTag>;

// Frames count from 0 in each lane.
using FrameNumber = Tagged<struct FrameTag>;
// It is later than every frame.
constexpr FrameNumber kNoFrame(UINT64_MAX);

using LaneId = Tagged<struct LaneTag>;
constexpr LaneId kLiveLane = 0;

// Stands for a sink's name in frame headers. A topology in which two names share an id is refused.
using SinkId = Tagged<struct SinkTag, uint32_t>;
SinkId sink_id(std::string_view name);

// Sinks in ascending order.
using Audience = std::vector<SinkId>;

// A place in the source's own log. Only the source's connector knows what the bytes mean, but a later position always
// sorts after an earlier one.
struct SourcePosition {
  std::string bytes;

  bool empty() const { return bytes.empty(); }
  auto operator<=>(const SourcePosition&) const = default;  // NOLINT(modernize-use-nullptr): clang 14 misreads it.
};

// A point between two commits of the live lane: the next one is commit `commit` of frame `frame`.
struct Position {
  Epoch epoch = 0;
  FrameNumber frame = 0;
  uint32_t commit = 0;

  bool operator==(const Position&) const = default;
};

// "EPOCH/FRAME/COMMIT"
std::string to_string(const Position& position);

}  // namespace fanlog
