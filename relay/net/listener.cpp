#include "relay/net/listener.h"

#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog::link {

Listener::Listener(boost::asio::io_context& io, zmq::context_t& context, const Address& numeric, const SecretKey& key)
    : channel_(io, WatchedSocket::listen(context, numeric, key)) {}

void Listener::receive(NetworkEvents& events) {
  // Each pass ends with a look at every child, so with many children it takes more messages.
  const size_t most = kMessagesPerPass + connections_.size() / 4;
  for (size_t i = 0; i < most && channel_.data.unsettled(); ++i) {
    Parts parts = receive_parts(channel_.socket->data());
    if (parts.size() < 2) break;
    const RoutingId routing_id = parts[0].to_string();
    if (!has(routing_id)) note_sender(routing_id, parts[1].get(ZMQ_SRCFD), events);
    hand_over(routing_id, parts, events);
  }
  if (channel_.events.unsettled()) note_events(events);
}

void Listener::note_sender(const RoutingId& routing_id, int descriptor, NetworkEvents& events) {
  // A new connection may have reused the descriptor, so the end of the previous one must be handled first.
  note_events(events);
  routing_ids_[descriptor].insert(routing_id);
  const auto transmit = [this, routing_id](const std::string& bytes, const Chunk* chunk) {
    channel_.send(routing_id, bytes, chunk);
  };
  connections_.emplace(routing_id, Connection{descriptor, Bundler(transmit)});
}

void Listener::hand_over(const RoutingId& routing_id, Parts& parts, NetworkEvents& events) {
  const Bytes32 key = to_bytes32(from_hex(parts[1].gets("User-Id")));
  for (Unbundler messages = unbundle(parts, 1);;) {
    std::optional<Message> message;
    try {
      message = messages.next();
    } catch (const Error& flaw) {
      if (last_flaw_ != flaw.what()) log::warning("cannot read a message from a peer: {}", flaw.what());
      last_flaw_ = flaw.what();
      return send(routing_id, {.body = Reset{}});
    }
    if (!message) return;
    connections_.at(routing_id).bundler.on_received(*message);
    events.on_accepted_message(routing_id, key, *message);
  }
}

void Listener::note_events(NetworkEvents& events) {
  channel_.events.unsettle();
  while (const std::optional<SocketEvent> event = channel_.socket->next_event()) {
    const auto descriptor = static_cast<int>(event->value);
    open_descriptors_.erase(descriptor);
    if (event->kind == ZMQ_EVENT_ACCEPTED) open_descriptors_.insert(descriptor);
    // Either event shows that the earlier connections with this descriptor have ended.
    for (const RoutingId& routing_id : std::exchange(routing_ids_[descriptor], {})) {
      connections_.erase(routing_id);
      events.on_accepted_closed(routing_id);
    }
  }
}

bool Listener::settle() {
  for (const RoutingId& routing_id : std::exchange(unflushed_, {})) {
    if (const auto found = connections_.find(routing_id); found != connections_.end()) found->second.bundler.flush();
  }
  return channel_.settle();
}

void Listener::announce_end(NetworkEvents& events) {
  settle();
  for (const auto& [routing_id, connection] : std::exchange(connections_, {})) events.on_accepted_closed(routing_id);
}

void Listener::send(const RoutingId& routing_id, const Message& message) {
  Bundler& bundler = connections_.at(routing_id).bundler;
  const bool held_messages = bundler.holds_messages();
  bundler.send(message);
  if (bundler.holds_messages() && !held_messages) unflushed_.push_back(routing_id);
}

Traffic Listener::traffic(const RoutingId& routing_id) const {
  const int descriptor = connections_.at(routing_id).descriptor;
  // ZeroMQ counts its routing ids up, so the last is that of the connection that has the descriptor now.
  const bool is_open = open_descriptors_.contains(descriptor) && *routing_ids_.at(descriptor).rbegin() == routing_id;
  return is_open ? traffic_of(descriptor) : Traffic{};
}

}  // namespace fanlog::link
