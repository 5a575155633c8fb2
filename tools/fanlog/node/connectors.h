#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sink/sink.h"
#include "topology/file.h"

namespace fanlog {

// What the commands need of one kind of target.
struct TargetKind {
  std::function<std::unique_ptr<Target>(const TargetOptions&)> open;
  std::function<std::vector<std::string>(const TargetOptions&)> check;
  std::function<void(const TargetOptions&)> teardown;
};

// Throws a UsageError if a variable in the sink's settings is not set.
TargetKind target_kind(const TopologyFile& file, const std::string& sink);

}  // namespace fanlog
