#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "scheme/ids.h"

namespace fanlog {

// A sink asks for values of a sequence. It gets a SequenceBlock.
struct BlockRequest {
  // The key of the sequence's definition.
  std::string sequence;
  // A random number that names this request.
  uint64_t attempt = 0;
  // The origin may grant fewer.
  uint64_t count = 0;

  bool operator==(const BlockRequest&) const = default;
};

// What a node says of the commits that are made on writable copies.
struct WriteReport {
  // The numbers of a sink's newest proposal, and of the newest whose receipt it has applied.
  uint64_t newest = 0;
  uint64_t settled = 0;
  // The age of the oldest proposal that is not settled, or 0.
  double oldest_seconds = 0;
  // `newest` covers every local commit from before the moment at which the sink's position had reached this frame.
  FrameNumber looked_from = 0;
  std::vector<BlockRequest> block_requests;

  // An origin says how many refused writes its source has on record, for each sink that has any.
  std::map<std::string, uint64_t> refused;

  uint64_t pending() const { return newest > settled ? newest - settled : 0; }
  bool operator==(const WriteReport&) const = default;
};

}  // namespace fanlog
