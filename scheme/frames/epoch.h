#pragma once

#include <cstdint>

#include "scheme/ids.h"

// An epoch is a stretch of a stream that one origin wrote. Frame numbers and the hash chain run on across a fork.
//
// From the top, its bits count promotions (12) and recoveries of a lost origin (10), tell rival forks apart (10), and
// name the stream (32). So of two epochs of a stream the larger is the later, and wins.
namespace fanlog {

inline uint32_t stream_part(uint64_t epoch) { return static_cast<uint32_t>(epoch); }
inline bool is_same_stream(uint64_t epoch, uint64_t other) { return stream_part(epoch) == stream_part(other); }
inline uint64_t promotions_before(uint64_t epoch) { return epoch >> 52U; }

uint64_t first_epoch();
// Both throw an Error if the count is used up.
uint64_t epoch_after_promotion(uint64_t epoch);
uint64_t epoch_after_recovery(uint64_t epoch);
// Whether one fork can lead from `epoch` to `later`. A promotion hides the recoveries before it.
bool is_next_epoch(uint64_t epoch, uint64_t later);

// Where an epoch begins in the live lane.
struct Fork {
  uint64_t epoch = 0;
  FrameNumber first = 0;

  // Whether a lane that ends before `next`, with a frame of `other`, went on where this fork left it.
  bool beats(uint64_t other, FrameNumber next) const {
    return other != 0 && is_same_stream(epoch, other) && other < epoch && next > first;
  }
};

}  // namespace fanlog
