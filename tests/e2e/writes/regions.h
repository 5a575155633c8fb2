#pragma once

#include <string>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {

// Throws unless a writable copy has the source's rows. Its definitions differ in the bounds of its sequences.
void require_same_rows(const Database& source, const Database& copy);

// What `fanlog conflicts --json` prints.
std::string conflicts_in(const Tree& tree);

// The origin `hq`, the relay `hub`, and beneath it the writable PostgreSQL copies `east` and `west`.
struct Regions {
  explicit Regions(PostgresServer& copies = target_server());

  // Runs `setup` on the source, starts the nodes, and waits for the load. In `rules`, SINK stands for a sink's name.
  void start_with(const std::string& setup, const std::string& rules = "writes = [\"public.*\"]");
  // Waits until every local commit has its outcome everywhere, then throws unless both copies equal the source.
  void require_convergence() const;

  ScratchDatabase source{PostgresServer::shared()};
  ScratchDatabase east;
  ScratchDatabase west;
  Tree tree;
};

// Puts the sink's name in the place of SINK.
std::string rules_of(const std::string& sink, std::string rules);

}  // namespace fanlog::test
