#pragma once

#include <optional>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "relay/net/network.h"

// ZeroMQ as both a node and the operator use it. A heavy header: include it from source files only.
namespace fanlog::link {

using Parts = std::vector<zmq::message_t>;

struct SocketEvent {
  uint16_t kind = 0;
  uint32_t value = 0;
};

// A socket, and a second one on which ZeroMQ tells of its connections. No call blocks.
class WatchedSocket {
 public:
  // Dials once, and never again by itself: a refused DEALER may stay silent for good, and a new connection must be a
  // new session. Its first event is the end of the connection. Throws an Error if the address or key is unusable.
  // A host name is looked up for IPv4, but for IPv6 after every third of the `failures` so far.
  static std::unique_ptr<WatchedSocket> dial(zmq::context_t& context, const Endpoint& endpoint, const SecretKey& key,
                                             unsigned failures);
  // Accepts those whom the context's ZAP handler admits. Its events are disconnections, each with its descriptor.
  // Throws an Error if the address cannot be bound.
  static std::unique_ptr<WatchedSocket> listen(zmq::context_t& context, const Address& numeric, const SecretKey& key);

  WatchedSocket(zmq::context_t& context, zmq::socket_type type, int events);
  ~WatchedSocket();

  zmq::socket_t& data() { return data_; }
  zmq::socket_t& events() { return events_; }

  // `routing_id` is empty on a dialled socket. A chunk's bytes are not copied.
  void send(const RoutingId& routing_id, const Message& message);
  std::optional<SocketEvent> next_event();
  // Lets what was last sent, such as a document, still get out after the socket is closed.
  void linger();

 private:
  zmq::socket_t data_;
  zmq::socket_t events_;
};

bool is_readable(zmq::socket_t& socket);
// Empty if no message waits.
Parts receive_parts(zmq::socket_t& socket);
void send_parts(zmq::socket_t& socket, Parts parts);
// The message that starts at `parts[first]`. It may point into `parts`. Throws an Error if it is malformed.
Message decode_parts(const Parts& parts, size_t first);
// Why a dialled connection ended, for people.
std::string describe(const SocketEvent& event);

}  // namespace fanlog::link
