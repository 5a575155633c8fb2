#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "relay/node/node.h"
#include "sink/target/target.h"

namespace fanlog {

struct SinkOptions {
  std::string name;
  std::filesystem::path folder;
  // The sink's `target`, expanded, and what opens it.
  std::string url;
  std::function<std::unique_ptr<Target>(const TargetOptions&)> open;
  // Told when the sink halts before it has joined the stream; may be empty.
  std::string reason_for_own_rows;
};

// Applies a node's queue to its target until a stop. Trouble with the target shows in the node's report, and is tried
// again; the node goes on queuing meanwhile.
void run_sink(Node& node, const SinkOptions& options, const std::stop_token& stop);

}  // namespace fanlog
