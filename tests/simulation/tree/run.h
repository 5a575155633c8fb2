#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace fanlog::test {

struct Outcome {
  // Empty if every promise held.
  std::string violation;
  std::string trace;
  // Of the trace and of every message.
  uint64_t digest = 0;
  // How often each kind of fault and of event came up.
  std::map<std::string, uint64_t> counts;
};

using PathTest = std::function<bool(const std::filesystem::path&)>;

// Makes a random tree, writes to it under random faults, ends the faults, and waits until all nodes converge.
// `skips_sync` takes out the syncs of some files and folders, to show that the checks notice.
Outcome simulate(uint32_t seed, const PathTest& skips_sync = nullptr);

}  // namespace fanlog::test
