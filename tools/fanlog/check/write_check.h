#pragma once

#include <string>
#include <vector>

#include "scheme/definition.h"
#include "topology/file.h"

namespace fanlog {

// What stands against a sink's `writes`. Each is a sentence that names its table, and not the sink.
struct WriteFindings {
  // The tables that cannot be written.
  std::vector<std::string> problems;
  // Those whose new rows would take keys that other nodes take too.
  std::vector<std::string> warnings;
};

WriteFindings look_at_writes(const TopologyFile& file, const std::string& sink, const Catalog& catalog);

}  // namespace fanlog
