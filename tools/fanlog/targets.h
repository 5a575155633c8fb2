#pragma once

#include <string>
#include <vector>

#include "sink/sink.h"

namespace fanlog {

// What the commands need of one kind of target.
struct TargetKind {
  std::unique_ptr<Target> (*open)(const TargetOptions&);
  std::vector<std::string> (*check)(const TargetOptions&);
  void (*teardown)(const TargetOptions&);
};

// `url` is a sink's target that the topology has accepted.
TargetKind target_kind(const std::string& url);

}  // namespace fanlog
