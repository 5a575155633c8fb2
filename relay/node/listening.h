#pragma once

#include <string>
#include <vector>

#include "relay/net/event_loop.h"
#include "relay/node/protocol.h"
#include "topology/file.h"

namespace fanlog {

// Keeps a running node listening at the address that its topology gives it, and reports what is wrong with its sockets.
class Listening {
 public:
  // Binds the address of the node's file, and throws an Error with the remedy if that fails until `patient_until`. The
  // references must outlive it.
  Listening(TopologyFile file, const link::TopologyStore& topology_store, link::EventLoop& loop, Instant patient_until);

  // Call it on the links' thread, at each turn of their loop.
  void advance(link::Protocol& protocol);

 private:
  void read_file_again();
  std::vector<Address> addresses_for(const NodeSpec& self) const;
  void note_troubles(link::Protocol& protocol);

  // The file as it was last read.
  TopologyFile file_;
  const link::TopologyStore& topology_store_;
  link::EventLoop& loop_;
  std::optional<uint64_t> followed_version_;
  std::vector<Address> followed_addresses_;
  // The node's file may be ahead of its topology when it starts. It then listens at the addresses of both.
  link::EventLoop::FormerAddresses former_ = link::EventLoop::FormerAddresses::Stay;
  Instant look_at_;
};

}  // namespace fanlog
