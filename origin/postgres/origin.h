#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "relay/node/node.h"
#include "scheme/handover_state.h"

namespace fanlog {

// For an origin that was promoted: what it did as a sink. Both may throw an Error, and are then called again.
struct SinkPast {
  // Applies what is left in the queue. Nothing if the database has no position.
  std::function<std::optional<HandoverState>(const std::stop_token&)> drain;
  // Removes the position.
  std::function<void()> forget;
};

// Captures a PostgreSQL database into a node's queue, on threads of its own, for as long as it lives. Trouble with the
// source shows in the node's report, and is tried again.
class PostgresOrigin {
 public:
  // Throws an Error if the node's folder is damaged.
  PostgresOrigin(Node& node, const std::string& name, const std::string& url, DdlCapture ddl,
                 const std::filesystem::path& folder, SinkPast past);
  ~PostgresOrigin();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct SourceFindings {
  // Each with its remedy.
  std::vector<std::string> obstacles;
  std::vector<std::string> advice;
};
// Changes nothing. Throws Unavailable if the source cannot be reached.
SourceFindings check_postgres_source(const Topology& topology, const std::string& name, const std::string& url,
                                     DdlCapture ddl);

// Removes all that the origin put into the source. Its next run starts from a new slot, and has every sink load again.
void teardown_postgres_source(const std::string& name, const std::string& url, const std::filesystem::path& folder);

}  // namespace fanlog
