#pragma once

#include <algorithm>

#include "support/runtime/file_system.h"

namespace fanlog {

// A queue is full when its disk has no more than this free.
inline uint64_t disk_reserve(const DiskSpace& space) { return std::min(space.capacity / 8, uint64_t{256} << 20U); }

}  // namespace fanlog
