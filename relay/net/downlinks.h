#pragma once

#include <functional>
#include <map>
#include <string>

#include "relay/net/liveness.h"
#include "relay/net/network.h"
#include "relay/node/topology_store.h"

namespace fanlog::link {

// The sessions that other nodes have dialled, one for each node.
class Downlinks {
 public:
  // `on_closed` gets the name of each peer whose session has ended.
  Downlinks(TopologyStore& topology_store, Network& network, const Clock& clock,
            std::function<void(const std::string&)> on_closed);

  // Whether the message belongs to the peer's session, which a Hello starts. Answers pings.
  bool on_message(const std::string& peer, const RoutingId& routing_id, const Bytes32& key, const Message& message);
  void on_closed(const RoutingId& routing_id);
  // Something else has come over the connection, so it is not silent.
  void on_traffic(const RoutingId& routing_id);
  // Ends the sessions that are silent, or whose key is no longer their node's. Call it each second.
  void review();

  bool has_session(const std::string& peer) const { return sessions_.contains(peer); }
  // Null unless the peer has a session.
  const Liveness* liveness(const std::string& peer) const;
  // The revision of the protocol that the peer speaks. It must have a session.
  uint16_t revision(const std::string& peer) const { return sessions_.at(peer).revision; }
  void send(const std::string& peer, const std::string& stream, Body body);
  // Sends the document to each peer that has an older one. Call it before any further frame is sent.
  void spread_document();

 private:
  struct Session {
    RoutingId routing_id;
    Bytes32 key{};
    uint64_t id = 0;
    uint64_t peer_version = 0;
    Liveness liveness;
    uint16_t revision = 0;
  };
  using Sessions = std::map<std::string, Session>;

  Sessions::iterator end(Sessions::iterator session);
  void transmit(const Session& session, const std::string& stream, Body body);
  void update(Session& session);

  TopologyStore& topology_store_;
  Network& network_;
  const Clock& clock_;
  const std::function<void(const std::string&)> on_closed_;
  Sessions sessions_;
};

}  // namespace fanlog::link
