#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace fanlog {

// About how many bytes of a table a load reads under one snapshot.
inline uint64_t range_bytes() {
  const char* chosen = std::getenv("FANLOG_LOAD_PIECE_BYTES");
  return std::max<uint64_t>(1, chosen != nullptr ? std::strtoull(chosen, nullptr, 10) : uint64_t{32} << 20U);
}

}  // namespace fanlog
