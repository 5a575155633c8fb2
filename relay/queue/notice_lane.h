#pragma once

#include "scheme/ids.h"

// A notice is a side lane of three small frames that tells a halted sink of an order. It is what frees the full queues
// on its way, so they must know it before they take its first frame. Its id therefore ends in certain bits.
namespace fanlog {

constexpr uint64_t kNoticeLaneBits = 0x3ff;

inline bool may_be_notice(LaneId lane) { return (lane.value() & kNoticeLaneBits) == kNoticeLaneBits; }

// The first id from `lane` on that suits a notice.
inline LaneId notice_lane_from(LaneId lane) { return LaneId(lane.value() | kNoticeLaneBits); }

}  // namespace fanlog
