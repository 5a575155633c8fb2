#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "relay/net/network.h"

namespace fanlog::link {

// A parent with no address dials its child, and the child's session runs inside that connection, in messages marked
// `reversed`. This network makes such a session look dialled to the child and accepted to the parent, so that nothing
// else depends on who dialled.
class Tunnels final : public Network {
 public:
  struct Closed {
    std::vector<LinkId> dialled;
    std::vector<RoutingId> accepted;
  };

  explicit Tunnels(Network& network) : network_(network) {}

  void dial(LinkId link, const Endpoint& endpoint) override;
  void hang_up(LinkId link) override;
  void send_up(LinkId link, const Message& message) override;
  void send_down(const RoutingId& routing_id, const Message& message) override;
  Traffic dialled_traffic(LinkId link) override;
  Traffic accepted_traffic(const RoutingId& routing_id) override;
  void use_key(const SecretKey& key) override { network_.use_key(key); }

  // A child calls this when the holder of `key` has dialled it. That node can now be dialled through the same
  // connection.
  void on_hello(const RoutingId& routing_id, const Bytes32& key) { entrances_[key] = routing_id; }
  void on_accepted_closed(const RoutingId& routing_id);
  bool runs_through(LinkId link, const RoutingId& routing_id) const;

  // A parent asks this for the routing id and CURVE key that a reversed message on a dialled connection comes from.
  std::optional<std::pair<RoutingId, Bytes32>> sender_on(LinkId link);

  // The sessions whose connection has ended, or was not there, since the last call.
  Closed take_closed();

 private:
  static RoutingId route_of(LinkId link) { return "dialled " + std::to_string(link); }

  Network& network_;
  std::map<Bytes32, RoutingId> entrances_;
  std::map<LinkId, RoutingId> inner_links_;
  std::map<LinkId, PublicKey> dialled_;
  std::map<RoutingId, std::pair<LinkId, Bytes32>> inner_routing_ids_;
  Closed closed_;
};

}  // namespace fanlog::link
