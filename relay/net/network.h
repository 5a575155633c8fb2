#pragma once

#include <chrono>
#include <string>

#include "relay/net/message.h"
#include "topology/topology.h"

namespace fanlog::link {

// How often a child pings and reports, and after how long without a message a peer counts as gone.
constexpr std::chrono::seconds kHeartbeat{1};
constexpr std::chrono::seconds kSilence{4};

// Names a connection that this node dialled. It is also the number of its session.
using LinkId = uint64_t;
// Names a connection that this node accepted.
using RoutingId = std::string;

struct Endpoint {
  Address address;
  PublicKey key;

  bool operator==(const Endpoint&) const = default;
};

// The protocol's actions. None blocks or calls back. A connection delivers in order until it closes, and is never
// made again under the same name; what is sent to a closed one is dropped.
class Network {
 public:
  virtual ~Network() = default;

  virtual void dial(LinkId link, const Endpoint& endpoint) = 0;
  virtual void hang_up(LinkId link) = 0;
  virtual void send_up(LinkId link, const Message& message) = 0;
  virtual void send_down(const RoutingId& routing_id, const Message& message) = 0;
  // Closes the accepted connections, and makes all later ones with this key.
  virtual void use_key(const SecretKey& key) = 0;
};

// The protocol's events.
class NetworkEvents {
 public:
  virtual ~NetworkEvents() = default;

  // Whether the holder of a CURVE key may connect from `address`.
  virtual bool admits(const Bytes32& key, const std::string& address) = 0;
  virtual void on_accepted_message(const RoutingId& routing_id, const Bytes32& key, const Message& message) = 0;
  virtual void on_accepted_closed(const RoutingId& routing_id) = 0;
  virtual void on_dialled_message(LinkId link, const Message& message) = 0;
  virtual void on_dialled_closed(LinkId link, const std::string& why) = 0;

  // Does all that is due. Call it after events, and at the latest at the time that it returns.
  virtual std::chrono::steady_clock::time_point advance() = 0;
};

}  // namespace fanlog::link
