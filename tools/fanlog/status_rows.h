#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/fanlog/survey.h"

namespace fanlog {

// One node's part in one stream, as status shows it. What is not known is missing.
struct StatusRow {
  std::string name;
  Role role = Role::Relay;
  std::string stream;
  // Empty for an origin.
  std::string parent;
  // 0 for an origin.
  size_t depth = 0;
  NodeState state = NodeState::Unreachable;
  // The last one heard, which is old if the node is unreachable.
  std::optional<NodeReport> report;
  std::optional<double> lag_seconds;
  std::optional<uint64_t> backlog_bytes;
  std::string error;
  std::vector<std::string> warnings;
  uint64_t conflicts = 0;
  std::vector<std::string> out_of_sync;
  uint32_t copies = 1;
  std::chrono::seconds delay{0};
  std::optional<Pause> pause;
  bool is_feed = false;
  bool healthy = false;
};

struct TreeStatus {
  // Stream by stream, each node right before those beneath it.
  std::vector<StatusRow> rows;
  // 0 if no node answered with a document.
  uint64_t topology_version = 0;
  bool file_differs = false;
  bool healthy = false;
};

// Asks the origins, `also` unless it is empty, and the nodes beneath those that are silent.
TreeStatus gather_status(Switchboard& board, const std::string& also);

// A line each on the node's copies, standby, delay and pause, where it has any.
std::vector<std::string> describe_safeguards(const StatusRow& row);

// Both end in a new line.
std::string to_table(const TreeStatus& status);
std::string to_json(const TreeStatus& status);

}  // namespace fanlog
