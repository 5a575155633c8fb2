#include "relay/net/sockets.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "relay/net/liveness.h"
#include "support/error.h"

namespace fanlog::link {
namespace {

constexpr int kLingerMilliseconds = 100;
// After this long without taking a byte, a connection is dropped with all that waits for it.
constexpr int kStuckMilliseconds = std::chrono::milliseconds(Liveness::kLongestPatience).count();
// A handshake takes five round trips, and any of its packets may be lost.
constexpr int kHandshakeMilliseconds = 90'000;
constexpr int kKeepAliveSeconds = 30;
// Fanlog dials again by itself, so ZeroMQ need not. But told never to, it drops the unread messages of a connection
// that ends, and aborts the process if that happens between two parts of one. So it is told to wait for a day.
constexpr int kNeverMilliseconds = 86'400'000;
// This leaves room for all children of a relay to dial at once.
constexpr int kBacklog = 4096;

template <typename Call>
auto uninterrupted(const Call& call) {
  while (true) {
    try {
      return call();
    } catch (const zmq::error_t& failure) {
      if (failure.num() != EINTR) throw;
    }
  }
}

zmq::const_buffer buffer_of(const Bytes32& key) { return {key.data(), key.size()}; }

bool is_ipv6(const Address& address) { return address.host.find(':') != std::string::npos; }
bool is_ipv4(const Address& address) { return address.host.find_first_not_of("0123456789.") == std::string::npos; }

zmq::message_t share_bytes(const Chunk& chunk) {
  if (!chunk.owner) return {chunk.bytes.data(), chunk.bytes.size()};
  const auto let_go = [](void* /*bytes*/, void* owner) { delete static_cast<Frame*>(owner); };
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): ZeroMQ only reads the bytes.
  return {const_cast<char*>(chunk.bytes.data()), chunk.bytes.size(), let_go, new Frame(*chunk.owner)};
}

}  // namespace

WatchedSocket::WatchedSocket(zmq::context_t& context, zmq::socket_type type, int events)
    : data_(context, type), events_(context, zmq::socket_type::pair) {
  data_.set(zmq::sockopt::linger, 0);
  // At a high-water mark a ROUTER drops messages in silence. Credit bounds what waits instead.
  data_.set(zmq::sockopt::sndhwm, 0);
  data_.set(zmq::sockopt::maxmsgsize, static_cast<int64_t>(kMaxMessageBytes));
  data_.set(zmq::sockopt::tcp_maxrt, kStuckMilliseconds);
  data_.set(zmq::sockopt::handshake_ivl, kHandshakeMilliseconds);
  data_.set(zmq::sockopt::tcp_keepalive, 1);
  data_.set(zmq::sockopt::tcp_keepalive_idle, kKeepAliveSeconds);

  static std::atomic<uint64_t> sockets = 0;
  const std::string name = fmt::format("inproc://events.{}", ++sockets);
  uninterrupted([&] {
    if (zmq_socket_monitor(data_.handle(), name.c_str(), events) != 0) throw zmq::error_t();
  });
  events_.set(zmq::sockopt::linger, 0);
  // ZeroMQ's own thread would block on an event that has no room.
  events_.set(zmq::sockopt::rcvhwm, 0);
  uninterrupted([&] { events_.connect(name); });
}

// The monitor is stopped first, because ZeroMQ's own thread would block on an event that has no reader.
WatchedSocket::~WatchedSocket() { zmq_socket_monitor(data_.handle(), nullptr, 0); }

std::unique_ptr<WatchedSocket> WatchedSocket::dial(zmq::context_t& context, const Endpoint& numeric,
                                                   const SecretKey& key) {
  constexpr int kEndings = ZMQ_EVENT_CLOSED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                           ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
  try {
    auto socket = std::make_unique<WatchedSocket>(context, zmq::socket_type::dealer, ZMQ_EVENT_CONNECTED | kEndings);
    zmq::socket_t& data = socket->data_;
    data.set(zmq::sockopt::reconnect_ivl, kNeverMilliseconds);
    data.set(zmq::sockopt::ipv6, is_ipv6(numeric.address));
    data.set(zmq::sockopt::curve_serverkey, buffer_of(numeric.key.curve()));
    data.set(zmq::sockopt::curve_publickey, buffer_of(key.public_key().curve()));
    data.set(zmq::sockopt::curve_secretkey, buffer_of(key.curve()));
    uninterrupted([&] { data.connect("tcp://" + numeric.address.text()); });
    return socket;
  } catch (const zmq::error_t& failure) {
    throw Error("{}", failure.what());
  }
}

// ZeroMQ makes up a new routing id for each connection, so an id is never reused and does not identify a peer.
std::unique_ptr<WatchedSocket> WatchedSocket::listen(zmq::context_t& context, const Address& numeric,
                                                     const SecretKey& key) {
  try {
    auto socket =
        std::make_unique<WatchedSocket>(context, zmq::socket_type::router, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED);
    zmq::socket_t& data = socket->data_;
    data.set(zmq::sockopt::backlog, kBacklog);
    // With this, "*" binds both address families, or IPv4 alone where the host has no other.
    data.set(zmq::sockopt::ipv6, !is_ipv4(numeric));
    data.set(zmq::sockopt::zap_domain, "fanlog");
    data.set(zmq::sockopt::curve_server, true);
    data.set(zmq::sockopt::curve_secretkey, buffer_of(key.curve()));
    uninterrupted([&] { data.bind("tcp://" + numeric.text()); });
    socket->linger();
    return socket;
  } catch (const zmq::error_t& failure) {
    throw Error("{}", failure.what());
  }
}

void WatchedSocket::linger() { data_.set(zmq::sockopt::linger, kLingerMilliseconds); }

void WatchedSocket::send(const RoutingId& routing_id, const std::string& bytes, const Chunk* chunk) {
  Parts parts;
  parts.reserve(3);
  if (!routing_id.empty()) parts.emplace_back(routing_id.data(), routing_id.size());
  parts.emplace_back(bytes.data(), bytes.size());
  if (chunk != nullptr) parts.push_back(share_bytes(*chunk));
  send_parts(data_, std::move(parts));
}

std::optional<SocketEvent> WatchedSocket::next_event() {
  const Parts parts = receive_parts(events_);
  if (parts.empty()) return std::nullopt;
  SocketEvent event;
  FANLOG_ASSERT(parts[0].size() == sizeof event.kind + sizeof event.value);
  std::memcpy(&event.kind, parts[0].data(), sizeof event.kind);
  std::memcpy(&event.value, parts[0].data<char>() + sizeof event.kind, sizeof event.value);
  if (event.kind != ZMQ_EVENT_CONNECTED) return event;
  descriptor_ = static_cast<int>(event.value);
  return next_event();
}

Traffic WatchedSocket::traffic() const { return descriptor_ < 0 ? Traffic{} : traffic_of(descriptor_); }

// ZeroMQ's thread may close the descriptor at any time. That does no harm, as this only reads, and an event follows.
Traffic traffic_of(int descriptor) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || info.tcpi_state != TCP_ESTABLISHED)
    return {};
  return {real_clock().now() - std::chrono::milliseconds(info.tcpi_last_data_recv),
          std::chrono::microseconds(info.tcpi_rtt)};
}

bool is_readable(zmq::socket_t& socket) {
  return (uninterrupted([&] { return socket.get(zmq::sockopt::events); }) & ZMQ_POLLIN) != 0;
}

Parts receive_parts(zmq::socket_t& socket) {
  Parts parts;
  do {
    zmq::message_t part;
    if (!uninterrupted([&] { return socket.recv(part, zmq::recv_flags::dontwait); })) return {};
    parts.push_back(std::move(part));
  } while (parts.back().more());
  return parts;
}

void send_parts(zmq::socket_t& socket, Parts parts) {
  for (zmq::message_t& part : parts) {
    const auto more = &part == &parts.back() ? zmq::send_flags::none : zmq::send_flags::sndmore;
    // It fails only on a connection that has ended, and an event tells of that.
    if (!uninterrupted([&] { return socket.send(part, more | zmq::send_flags::dontwait); })) return;
  }
}

Unbundler unbundle(const Parts& parts, size_t first) {
  // An empty message is malformed too.
  if (parts.size() > first + 2) return {"", ""};
  return {parts[first].to_string_view(), parts.size() > first + 1 ? parts.back().to_string_view() : ""};
}

std::string describe(const SocketEvent& event) {
  switch (event.kind) {
    case ZMQ_EVENT_CLOSED:
      return "the connection was refused";
    case ZMQ_EVENT_DISCONNECTED:
      return "the connection was closed";
    case ZMQ_EVENT_HANDSHAKE_FAILED_AUTH:
      if (event.value == kZapNoRoom) return "it has reached its limit of open files";
      return "it does not know this node's key; run `fanlog activate`";
    default:
      return "the handshake failed; is its .pub file the same on both hosts?";
  }
}

}  // namespace fanlog::link
