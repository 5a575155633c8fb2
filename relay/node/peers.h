#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "topology/topology.h"

namespace fanlog::link {

// A node's place in one stream, former parents and children included.
struct Peers {
  struct Parent {
    std::string name;
    bool former = false;

    bool operator==(const Parent&) const = default;
  };

  struct Child {
    bool former = false;
    uint64_t max_rate = 0;
    // Holds the child itself if it is a sink, and is empty otherwise.
    Audience own;
    // The child and all that the stream can reach through it, and the sinks among them.
    std::set<std::string> nodes;
    Audience sinks;
    // Whether other nodes are beneath it, or could be moved there and be served from its queue.
    bool may_be_parent = true;
  };

  // `name` must be in the topology.
  static Peers of(const Topology& topology, const std::string& name, const std::string& stream);

  uint64_t version = 0;
  Role role = Role::Relay;
  QueuePolicy policy;
  // Holds this node if it is a sink, and is empty otherwise.
  Audience own;
  // The parents are in order of preference.
  std::vector<Parent> parents;
  std::map<std::string, Child> children;
  // The origin's `copies`, the nodes that count towards it, and whether this is one of them.
  uint32_t copies = 1;
  std::set<std::string> keepers;
  bool is_keeper = false;
};

}  // namespace fanlog::link
