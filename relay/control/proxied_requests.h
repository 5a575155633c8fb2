#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "relay/net/network.h"
#include "relay/node/topology_store.h"

namespace fanlog::link {

// The operator reaches a node that has no address through one of its children. See ProxiedRequest.
class ProxiedRequests {
 public:
  // Where an answer goes.
  struct Caller {
    uint64_t proxied = 0;
    RoutingId routing_id;
    uint64_t session = 0;
    // Whose answer the operator waits for, and until when that may take. It is empty for an operator of 0.1.0, which
    // cannot be told to wait.
    std::string awaited_node;
    Instant answer_due;
  };

  ProxiedRequests(const TopologyStore& topology_store, const Clock& clock)
      : topology_store_(topology_store), clock_(clock) {}

  // The node in between calls these three, to find the way back for an answer.
  void remember(Caller caller);
  std::optional<Caller> take_caller(uint64_t proxied);
  std::deque<Caller>& callers() { return callers_; }

  // Carries out a request that is for this node. Returns nothing unless the operator has signed it for this node.
  std::optional<ProxiedRequest> run(const ProxiedRequest& proxied,
                                    const std::function<ControlReply(const ControlRequest&)>& answer);

 private:
  struct Ticket {
    uint64_t number = 0;
    Instant expiry;
  };

  const TopologyStore& topology_store_;
  const Clock& clock_;
  std::deque<Caller> callers_;
  std::deque<Ticket> tickets_;
};

}  // namespace fanlog::link
