#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "origin/limits.h"
#include "origin/source.h"
#include "origin/swap/promotion.h"
#include "relay/node/node.h"

namespace fanlog {

struct OriginOptions {
  std::string name;
  std::filesystem::path folder;
  // It is used only if the topology says that this origin was promoted.
  SinkPast past;
  OriginLimits limits;
  // Answers a request for the refused writes, whatever the origin's threads are doing. It must not block.
  std::function<ControlReply(const ControlRequest&)> list_refused_writes;
};

// Captures a source into a node's queue for as long as it lives, and serves the loads, audits and orders of its stream.
// It has a capture thread and a coordinator thread, and the latter starts one for each load and audit. Trouble with the
// source shows in the node's report, and is tried again.
class Origin {
 public:
  // Throws an Error if the node's folder is damaged.
  Origin(Node& node, std::unique_ptr<Source> source, OriginOptions options);
  ~Origin();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fanlog
