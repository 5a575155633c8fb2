#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "relay/node/node.h"
#include "sink/limits.h"
#include "sink/target/target.h"

namespace fanlog {

struct SinkOptions {
  std::string name;
  std::filesystem::path folder;
  // The sink's `target`, expanded, and what opens it. The engine only hands the one to the other.
  std::string url;
  std::function<std::unique_ptr<Target>(const TargetOptions&)> open;
  // Unless it is empty, this is put before the reason for a halt of a sink that has never joined the stream.
  std::string reason_for_own_rows;
  SinkLimits limits;
};

// Applies a node's queue to its target until a stop. Trouble with the target shows in the node's report, and is tried
// again; the node goes on queuing meanwhile.
void run_sink(Node& node, const SinkOptions& options, const std::stop_token& stop);

}  // namespace fanlog
