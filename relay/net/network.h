#pragma once

#include <chrono>
#include <string>

#include "relay/net/message.h"
#include "support/runtime/clock.h"
#include "topology/topology.h"

namespace fanlog::link {

// How often a child pings and reports, and after how long a silence a peer on a good link counts as gone. See Liveness
// for other links.
constexpr std::chrono::seconds kHeartbeat{1};
constexpr std::chrono::seconds kSilence{4};
// The bytes a second of the thinnest link that has to work.
constexpr int kThinnestRate = 2000;

// Packets have headers too, and some are sent twice.
inline std::chrono::milliseconds longest_time_to_send(size_t bytes) {
  return std::chrono::milliseconds(bytes * 1250 / kThinnestRate);
}

// Names a connection that this node dialled. It is also the number of its session.
using LinkId = uint64_t;
// Names a connection that this node accepted.
using RoutingId = std::string;

struct Endpoint {
  Address address;
  PublicKey key;

  bool operator==(const Endpoint&) const = default;
};

// What TCP knows of a connection. Both are 0 unless it is open.
struct Traffic {
  // When a byte last arrived, be it of a handshake or of an unfinished message.
  Instant last_arrival;
  Instant::duration round_trip{};
};

enum class KeyHolder { Stranger, Node, Operator };

// The protocol's actions. None blocks or calls back. A connection delivers in order until it closes, and is never
// made again under the same name; what is sent to a closed one is dropped.
class Network {
 public:
  virtual ~Network() = default;

  virtual void dial(LinkId link, const Endpoint& endpoint) = 0;
  virtual void hang_up(LinkId link) = 0;
  virtual void send_up(LinkId link, const Message& message) = 0;
  virtual void send_down(const RoutingId& routing_id, const Message& message) = 0;
  virtual Traffic dialled_traffic(LinkId link) = 0;
  virtual Traffic accepted_traffic(const RoutingId& routing_id) = 0;
  // Closes the accepted connections, and makes all later ones with this key.
  virtual void use_key(const SecretKey& key) = 0;
};

// The protocol's events.
class NetworkEvents {
 public:
  virtual ~NetworkEvents() = default;

  // Who wants to connect from `address` with this CURVE key. A stranger may not.
  virtual KeyHolder identify(const Bytes32& key, const std::string& address) = 0;
  virtual void on_accepted_message(const RoutingId& routing_id, const Bytes32& key, const Message& message) = 0;
  virtual void on_accepted_closed(const RoutingId& routing_id) = 0;
  virtual void on_dialled_message(LinkId link, const Message& message) = 0;
  virtual void on_dialled_closed(LinkId link, const std::string& why) = 0;

  // Does all that is due. Call it after events, and at the latest at the time that it returns. What was sent may wait
  // in a Bundler until then.
  virtual std::chrono::steady_clock::time_point advance() = 0;
};

}  // namespace fanlog::link
