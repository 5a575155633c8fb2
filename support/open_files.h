#pragma once

#include <cstdint>

namespace fanlog {

// This is enough for the largest topology.
constexpr uint64_t kPlentyOfFiles = 65536;

// Raises this process's limit of open files to that figure or as far as it may, and returns that limit. The processes
// that it starts inherit it.
uint64_t raise_limit_of_open_files();

}  // namespace fanlog
