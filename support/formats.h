#pragma once

#include <cstdint>

// The versions of what outlives a process, beside those in scheme/frames/frame.h and relay/net/message.h. A release
// that raises one must still read the older ones, which tests/fixtures holds.
namespace fanlog {

constexpr uint8_t kQueueFormat = 1;
// A topology has this format only if it has rules that the first one lacks, and that no node may pass over.
constexpr uint8_t kTopologyFormat = 2;
constexpr uint8_t kOldestTopologyFormat = 1;
constexpr int kKeyFormat = 1;
// A sink's records, and the tables or the journal that hold them.
constexpr uint8_t kTargetFormat = 1;

}  // namespace fanlog
