#include "relay/control/control.h"

#include <array>
#include <cerrno>
#include <thread>

#include "relay/net/liveness.h"
#include "relay/net/resolver.h"
#include "relay/net/sockets.h"
#include "support/error.h"
#include "support/runtime/clock.h"

namespace fanlog {
namespace {

// Bytes that are no whole message yet do not end a wait, so they are looked for this often.
constexpr std::chrono::milliseconds kLookInterval{250};

// One connection to a node, on which the operator asks and waits.
class OperatorConnection {
 public:
  OperatorConnection(zmq::context_t& context, const link::Endpoint& numeric, const SecretKey& key)
      : socket_(link::WatchedSocket::dial(context, numeric, key)) {}

  bool has_ended() { return socket_->next_event().has_value(); }

  // Returns nothing if the connection ends or falls silent. It is of no further use then.
  std::optional<link::Body> exchange(link::Body request, Instant::duration patience) {
    const Instant asked_at = real_clock().now();
    const std::string bytes = link::encode({++requests_, document_version_, "", std::move(request)});
    socket_->send("", bytes, nullptr);
    link::Liveness liveness(asked_at);
    while (true) {
      await_input();
      const link::Parts parts = link::receive_parts(socket_->data());
      if (parts.empty() && has_ended()) return std::nullopt;
      const Instant now = real_clock().now();
      if (std::optional<link::Message> answer = find_answer(parts)) {
        round_trip_ = std::min(round_trip_, now - asked_at);
        is_new_ = false;
        return restore_document(std::move(*answer));
      }
      const link::Traffic traffic = socket_->traffic();
      // The pauses of the handshake show the round trip, also through a proxy.
      if (is_new_) round_trip_ = std::max(round_trip_, traffic.last_arrival - liveness.heard_at());
      liveness.on_traffic(traffic);
      liveness.set_round_trip(round_trip_);
      // The node says nothing until it has the whole request.
      const bool is_open = traffic.last_arrival != Instant();
      const Instant sent_by = is_open ? asked_at + link::longest_time_to_send(bytes.size()) : asked_at;
      if (now > std::max(liveness.heard_at(), sent_by) + std::max(patience, liveness.patience())) return std::nullopt;
    }
  }

 private:
  void await_input() const {
    std::array<zmq_pollitem_t, 2> items{
        {{socket_->data().handle(), 0, ZMQ_POLLIN, 0}, {socket_->events().handle(), 0, ZMQ_POLLIN, 0}}};
    if (zmq_poll(items.data(), items.size(), kLookInterval.count()) < 0 && errno != EINTR) {
      throw_errno("cannot wait for an answer");
    }
  }

  // A ping only asks for patience.
  static std::optional<link::Message> find_answer(const link::Parts& parts) {
    if (parts.empty()) return std::nullopt;
    link::Unbundler messages = link::unbundle(parts, 0);
    while (std::optional<link::Message> message = messages.next()) {
      if (!std::holds_alternative<link::Ping>(message->body)) return message;
    }
    return std::nullopt;
  }

  // A node leaves its document out of a status if it has sent that version over this connection.
  link::Body restore_document(link::Message answer) {
    auto* reply = std::get_if<ControlReply>(&answer.body);
    if (reply != nullptr && !reply->document.empty()) {
      document_ = reply->document;
      document_version_ = answer.topology_version;
    } else if (reply != nullptr && !reply->reports.empty() && answer.topology_version == document_version_) {
      reply->document = document_;
    }
    return std::move(answer.body);
  }

  std::unique_ptr<link::WatchedSocket> socket_;
  uint64_t requests_ = 0;
  bool is_new_ = true;
  Instant::duration round_trip_{};
  std::string document_;
  uint64_t document_version_ = 0;
};

}  // namespace

struct ControlClient::State {
  link::Endpoint endpoint;
  SecretKey key;
  zmq::context_t context;
  link::Resolver resolver{[] {}};
  std::optional<OperatorConnection> connection;
  // Empty unless the requests are for the node's parent.
  std::string parent;
  PublicKey parent_key;
  uint64_t ticket = 0;

  std::vector<std::string> look_up(Instant::duration patience) {
    for (const Instant asked_at = real_clock().now(); real_clock().now() < asked_at + patience;) {
      if (const auto answer = resolver.poll(endpoint.address.host, asked_at)) return answer->hosts;
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return {};
  }

  void connect(const std::string& host) {
    try {
      connection.emplace(context, link::Endpoint{{host, endpoint.address.port}, endpoint.key}, key);
    } catch (const Error& failure) {
      throw Error("cannot dial {}: {}", endpoint.address.text(), failure.what());
    }
  }

  template <typename Reply>
  std::optional<Reply> exchange(link::Body request, Instant::duration patience) {
    std::optional<link::Body> answer = connection->exchange(std::move(request), patience);
    if (!answer || !std::holds_alternative<Reply>(*answer)) return std::nullopt;
    return std::get<Reply>(std::move(*answer));
  }

  // The parent carries out only a request with a valid ticket, so the first try may do no more than fetch one.
  std::optional<ControlReply> ask_parent(const ControlRequest& request, Instant::duration patience) {
    for (int tries = 0; tries < 2; ++tries) {
      link::ProxiedRequest proxied{.node = parent, .id = random_id(), .ticket = ticket};
      if (ticket != 0) proxied.contents = link::encode({.body = request});
      proxied.sign(key);
      const std::optional<link::ProxiedRequest> answer = exchange<link::ProxiedRequest>(proxied, patience);
      if (!answer || !answer->is_answer || answer->id != proxied.id || !answer->is_signed_by(parent_key)) break;
      ticket = answer->ticket;
      if (answer->contents.empty()) continue;
      link::Message message = link::decode(answer->contents, "");
      if (auto* reply = std::get_if<ControlReply>(&message.body)) return std::move(*reply);
    }
    return std::nullopt;
  }

  std::optional<ControlReply> ask(const ControlRequest& request, Instant::duration patience) {
    std::optional<ControlReply> reply =
        parent.empty() ? exchange<ControlReply>(request, patience) : ask_parent(request, patience);
    if (!reply) connection.reset();
    return reply;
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
  if (state_->connection && !state_->connection->has_ended()) {
    const Instant asked_at = real_clock().now();
    std::optional<ControlReply> reply = state_->ask(request, patience);
    // A connection that has been idle may turn out to be broken only when it is used.
    if (reply || real_clock().now() >= asked_at + patience) return reply;
  }
  for (const std::string& host : state_->look_up(patience)) {
    state_->connect(host);
    if (std::optional<ControlReply> reply = state_->ask(request, patience)) return reply;
  }
  return std::nullopt;
}

}  // namespace fanlog
