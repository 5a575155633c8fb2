#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "scheme/definition.h"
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
  // Whether the topology file gives `writes` to a sink of its stream.
  bool has_writing_sink = false;
};

// What `fanlog check` finds.
struct SourceFindings {
  // Each has its remedy.
  std::vector<std::string> obstacles;
  std::vector<std::string> advice;
  // The source's definitions, if the obstacles let them be read.
  std::optional<Catalog> catalog;
};

}  // namespace fanlog
