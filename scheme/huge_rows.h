#pragma once

#include <cstddef>

#include "scheme/change.h"

// A value can have up to 1 GB, so each copy of one counts. A node holds a huge row in memory twice at most: as it
// arrived, and in the buffer of its database's client library. Such a row is therefore neither gathered with others nor
// turned into arrays.
namespace fanlog {

constexpr size_t kHugeRowBytes = size_t{8} << 20U;

inline bool is_huge(const Change& change) { return change.before.size() + change.after.size() >= kHugeRowBytes; }

}  // namespace fanlog
