#pragma once

#include <cstdint>

// The versions of what outlives a process, beside those in scheme/frames/frame.h and relay/net/message.h. A release
// that raises one must still read the older ones, which tests/fixtures holds.
namespace fanlog {

constexpr uint8_t kQueueFormat = 1;
constexpr uint8_t kTopologyFormat = 1;
constexpr int kKeyFormat = 1;
// A sink's records, and the tables or the journal that hold them.
constexpr uint8_t kTargetFormat = 1;

}  // namespace fanlog
