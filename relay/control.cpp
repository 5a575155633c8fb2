#include "relay/control.h"

#include <array>
#include <cerrno>

#include "relay/sockets.h"
#include "support/clock.h"
#include "support/error.h"

namespace fanlog {

struct ControlClient::State {
  link::Endpoint endpoint;
  SecretKey key;
  zmq::context_t context;
  // Null between connections.
  std::unique_ptr<link::WatchedSocket> socket;
  uint64_t requests = 0;
  unsigned failures = 0;

  void connect() {
    try {
      socket = link::WatchedSocket::dial(context, endpoint, key, failures);
    } catch (const Error& failure) {
      throw Error("cannot dial {}: {}", endpoint.address.text(), failure.what());
    }
  }

  void await_input(Instant deadline) const {
    std::array<zmq_pollitem_t, 2> items{
        {{socket->data().handle(), 0, ZMQ_POLLIN, 0}, {socket->events().handle(), 0, ZMQ_POLLIN, 0}}};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - real_clock().now());
    if (zmq_poll(items.data(), items.size(), std::max<long>(left.count(), 0)) < 0 && errno != EINTR) {
      throw_errno("cannot wait for an answer");
    }
  }

  // Nothing if the connection ends or the time is up.
  std::optional<ControlReply> exchange(const ControlRequest& request, Instant deadline) {
    socket->send("", {.session = ++requests, .body = request});
    do {
      await_input(deadline);
      const link::Parts parts = link::receive_parts(socket->data());
      if (parts.empty() && socket->next_event()) break;
      if (parts.empty()) continue;
      link::Message message = link::decode_parts(parts, 0);
      auto* reply = std::get_if<ControlReply>(&message.body);
      if (reply == nullptr) break;
      if (message.session == requests) return std::move(*reply);
    } while (real_clock().now() < deadline);
    socket.reset();
    ++failures;
    return std::nullopt;
  }
};

ControlClient::ControlClient(const Address& address, const PublicKey& node_key, const SecretKey& operator_key)
    : state_(new State{{address, node_key}, operator_key}) {}

ControlClient::~ControlClient() = default;

std::optional<ControlReply> ControlClient::ask(const ControlRequest& request, std::chrono::milliseconds patience) {
  const Instant deadline = real_clock().now() + patience;
  if (!state_->socket || state_->socket->next_event()) state_->connect();
  return state_->exchange(request, deadline);
}

}  // namespace fanlog
