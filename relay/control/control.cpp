#include "relay/control/control.h"

#include <array>
#include <cerrno>

#include "relay/net/sockets.h"
#include "support/error.h"
#include "support/runtime/clock.h"

namespace fanlog {

struct ControlClient::State {
  link::Endpoint endpoint;
  SecretKey key;
  zmq::context_t context;
  // It is null between connections.
  std::unique_ptr<link::WatchedSocket> socket;
  uint64_t requests = 0;
  unsigned failures = 0;
  // Empty unless the requests are for the node's parent.
  std::string parent;
  PublicKey parent_key;
  uint64_t ticket = 0;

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

  // Returns nothing if the connection ends or the time is up.
  template <typename Reply>
  std::optional<Reply> exchange(link::Body request, Instant deadline) {
    socket->send("", {.session = ++requests, .body = std::move(request)});
    do {
      await_input(deadline);
      const link::Parts parts = link::receive_parts(socket->data());
      if (parts.empty() && socket->next_event()) break;
      if (parts.empty()) continue;
      link::Message message = link::decode_parts(parts, 0);
      auto* reply = std::get_if<Reply>(&message.body);
      if (reply == nullptr) break;
      if (message.session == requests) return std::move(*reply);
    } while (real_clock().now() < deadline);
    socket.reset();
    ++failures;
    return std::nullopt;
  }

  // The parent carries out only a request with a valid ticket, so the first try may do no more than fetch one.
  std::optional<ControlReply> ask_parent(const ControlRequest& request, Instant deadline) {
    for (int tries = 0; tries < 2; ++tries) {
      link::ProxiedRequest proxied{
          .node = parent, .id = random_id(), .ticket = ticket, .contents = link::encode({.body = request})};
      proxied.sign(key);
      const std::optional<link::ProxiedRequest> answer = exchange<link::ProxiedRequest>(proxied, deadline);
      if (!answer || !answer->is_answer || answer->id != proxied.id || !answer->is_signed_by(parent_key)) break;
      ticket = answer->ticket;
      if (answer->contents.empty()) continue;
      link::Message message = link::decode(answer->contents, "");
      if (auto* reply = std::get_if<ControlReply>(&message.body)) return std::move(*reply);
    }
    return std::nullopt;
  }
};

ControlClient::ControlClient(const Address& address, const PublicKey& node_key, const SecretKey& operator_key)
    : state_(new State{{address, node_key}, operator_key}) {}

ControlClient::~ControlClient() = default;

void ControlClient::reach_parent(const std::string& name, const PublicKey& key) {
  state_->parent = name;
  state_->parent_key = key;
}

std::optional<ControlReply> ControlClient::ask(const ControlRequest& request, std::chrono::milliseconds patience) {
  const Instant deadline = real_clock().now() + patience;
  if (!state_->socket || state_->socket->next_event()) state_->connect();
  if (!state_->parent.empty()) return state_->ask_parent(request, deadline);
  return state_->exchange<ControlReply>(request, deadline);
}

}  // namespace fanlog
