#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

namespace fanlog::test {

struct RunResult {
  // Empty if every promise held.
  std::string violation;
  std::string trace;
  // It covers the trace and every message.
  uint64_t digest = 0;
  // How often each kind of fault and of event came up.
  std::map<std::string, uint64_t> counts;
};

using PathTest = std::function<bool(const std::filesystem::path&)>;

class Workload;
class World;

struct Scenario {
  // It may change the topology, as no node has started yet.
  std::function<std::unique_ptr<Workload>(World&)> make_workload;
  unsigned most_relays = 0;
  unsigned most_sinks = 0;
  std::chrono::seconds time_of_faults{};
  // Once the faults have ended, the tree has this long to converge, and the time that its bytes take on its links.
  std::chrono::seconds time_to_settle{};
  // Faults come this many times more rarely than a bare queue can take them.
  unsigned calm = 1;
  // Takes out the syncs of some files and folders, to show that the checks notice.
  PathTest skips_sync;
  // Makes thin links this many times slower than the check of progress expects, to show that it notices.
  unsigned slowness_of_links = 1;
};

// Makes a random tree, runs the workload on it under random faults, ends the faults, and waits until all nodes
// converge.
RunResult simulate(uint32_t seed, const Scenario& scenario);

}  // namespace fanlog::test
