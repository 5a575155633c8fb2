#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "relay/node.h"
#include "sink/batch/target.h"

namespace fanlog {

using OpenTarget = std::function<std::unique_ptr<Target>(const TargetOptions&)>;

// Applies a node's queue to its target until a stop. Trouble with the target shows in the node's report, and is tried
// again; the node goes on queuing meanwhile.
void run_sink(Node& node, const std::string& name, const std::string& url, const OpenTarget& open,
              const std::stop_token& stop);

}  // namespace fanlog
