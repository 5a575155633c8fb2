#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "topology/file.h"

// What the entry points of a source's connector take and give.
namespace fanlog {

struct SourceOptions {
  // These two are the node's.
  std::string name;
  std::filesystem::path folder;
  // The node's `source`, with its variables expanded.
  std::string url;
  // The keys of the topology file that belong to connectors. See `LocalSettings`.
  std::vector<Setting> settings;
};

// What `fanlog check` finds.
struct SourceFindings {
  // Each has its remedy.
  std::vector<std::string> obstacles;
  std::vector<std::string> advice;
};

}  // namespace fanlog
