#pragma once

#include <optional>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "relay/net/bundles.h"
#include "relay/net/network.h"

// ZeroMQ as both a node and the operator use it. A heavy header: include it from source files only.
namespace fanlog::link {

using Parts = std::vector<zmq::message_t>;

// What a node answers to a key in the handshake.
constexpr int kZapAdmitted = 200;
constexpr int kZapUnknownKey = 400;
constexpr int kZapNoRoom = 500;

struct SocketEvent {
  uint16_t kind = 0;
  uint32_t value = 0;
};

// A socket, and a second one on which ZeroMQ tells of its connections. No call blocks.
class WatchedSocket {
 public:
  // Dials once, and never again by itself: a refused DEALER may stay silent for good, and a new connection must be a
  // new session. Its first event is the end of the connection. Throws an Error if the address or key is unusable.
  static std::unique_ptr<WatchedSocket> dial(zmq::context_t& context, const Endpoint& numeric, const SecretKey& key);
  // Accepts those whom the context's ZAP handler admits. Its events are the beginnings and ends of connections, each
  // with its descriptor.
  // Throws an Error if the address cannot be bound.
  static std::unique_ptr<WatchedSocket> listen(zmq::context_t& context, const Address& numeric, const SecretKey& key);

  WatchedSocket(zmq::context_t& context, zmq::socket_type type, int events);
  ~WatchedSocket();

  zmq::socket_t& data() { return data_; }
  zmq::socket_t& events() { return events_; }

  // `routing_id` is empty on a dialled socket. The bytes of `chunk`, unless it is null, follow without being copied.
  void send(const RoutingId& routing_id, const std::string& bytes, const Chunk* chunk);
  std::optional<SocketEvent> next_event();
  // For a dialled socket, once `next_event` has seen it connect.
  Traffic traffic() const;
  // Lets what was last sent, such as a document, still get out after the socket is closed.
  void linger();

 private:
  zmq::socket_t data_;
  zmq::socket_t events_;
  int descriptor_ = -1;
};

Traffic traffic_of(int descriptor);

bool is_readable(zmq::socket_t& socket);
// Empty if no message waits.
Parts receive_parts(zmq::socket_t& socket);
void send_parts(zmq::socket_t& socket, Parts parts);
// The messages that start at `parts[first]`. It points into `parts`.
Unbundler unbundle(const Parts& parts, size_t first);
// Why a dialled connection ended, for people.
std::string describe(const SocketEvent& event);

}  // namespace fanlog::link
