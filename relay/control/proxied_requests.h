#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "relay/net/network.h"
#include "relay/node/topology_store.h"

namespace fanlog::link {

// The operator reaches a node that has no address through one of its children. See Errand.
class Errands {
 public:
  // Where an answer goes.
  struct Caller {
    uint64_t errand = 0;
    Route route;
    uint64_t session = 0;
  };

  Errands(const Governor& governor, const Clock& clock) : governor_(governor), clock_(clock) {}

  // The child's side.
  void remember(Caller caller);
  std::optional<Caller> take_caller(uint64_t errand);

  // The answer of the node that it is for. Nothing unless the operator has signed it for this node.
  std::optional<Errand> run(const Errand& errand, const std::function<ControlReply(const ControlRequest&)>& answer);

 private:
  struct Ticket {
    uint64_t number = 0;
    Instant expiry;
  };

  const Governor& governor_;
  const Clock& clock_;
  std::deque<Caller> callers_;
  std::deque<Ticket> tickets_;
};

}  // namespace fanlog::link
