#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "relay/net/channel.h"

namespace fanlog::link {

// One bound address of the event loop, and the connections that were accepted there.
class Listener {
 public:
  // Throws an Error if the address cannot be bound.
  Listener(boost::asio::io_context& io, zmq::context_t& context, const Address& numeric, const SecretKey& key);

  void receive(NetworkEvents& events);
  // Sends what is gathered, and says whether nothing waits to be read.
  bool settle();
  // Tells that all connections end. Destroy it next.
  void announce_end(NetworkEvents& events);

  size_t connections() const { return connections_.size(); }
  bool has(const RoutingId& routing_id) const { return connections_.contains(routing_id); }
  // These two need a connection that it `has`.
  void send(const RoutingId& routing_id, const Message& message);
  Traffic traffic(const RoutingId& routing_id) const;

 private:
  struct Connection {
    int descriptor = -1;
    Bundler bundler;
  };

  void note_sender(const RoutingId& routing_id, int descriptor, NetworkEvents& events);
  void hand_over(const RoutingId& routing_id, Parts& parts, NetworkEvents& events);
  void note_events(NetworkEvents& events);

  Channel channel_;
  std::map<RoutingId, Connection> connections_;
  // The key is the connection's descriptor, which is all that a disconnection names. A connection's last messages may
  // be read after its end, when its descriptor is closed or belongs to another.
  std::map<int, std::set<RoutingId>> routing_ids_;
  std::set<int> open_descriptors_;
  // The connections whose bundlers may hold messages.
  std::vector<RoutingId> unflushed_;
  std::string last_flaw_;
};

}  // namespace fanlog::link
