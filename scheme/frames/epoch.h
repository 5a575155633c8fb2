#pragma once

#include <cstdint>

#include "scheme/ids.h"

// An epoch is the part of a stream that one origin wrote. Frame numbers and the hash chain run on across a fork.
//
// From the top, its bits count promotions (12) and recoveries of a lost origin (10), tell rival forks apart (10), and
// name the stream (32). So of two epochs of a stream the larger is the later, and wins.
namespace fanlog {

inline uint32_t stream_part(Epoch epoch) { return static_cast<uint32_t>(epoch); }
inline bool is_same_stream(Epoch epoch, Epoch other) { return stream_part(epoch) == stream_part(other); }
inline uint64_t promotions_before(Epoch epoch) { return epoch >> 52U; }

Epoch first_epoch();
// Both throw an Error if the count is used up.
Epoch epoch_after_promotion(Epoch epoch);
Epoch epoch_after_recovery(Epoch epoch);
// Whether one fork can lead from `epoch` to `later`. A promotion hides the recoveries before it.
bool is_next_epoch(Epoch epoch, Epoch later);

// Where an epoch begins in the live lane.
struct Fork {
  Epoch epoch = 0;
  FrameNumber first = 0;

  // Whether a lane has frames that this fork abandoned: it continued in the older epoch `other` beyond the fork. `next`
  // is the number after the lane's last frame.
  bool beats(Epoch other, FrameNumber next) const {
    return other != 0 && is_same_stream(epoch, other) && other < epoch && next > first;
  }
};

}  // namespace fanlog
