#include "relay/net/dialler.h"

#include "support/error.h"

namespace fanlog::link {
namespace {

// This is less than the shortest patience with a peer, so that the name gets the blame and not the peer.
constexpr std::chrono::seconds kPatienceWithName{3};

}  // namespace

Dialler::Connection::Connection(boost::asio::io_context& io, std::unique_ptr<WatchedSocket> socket, std::string dialled)
    : channel(io, std::move(socket)),
      bundler([this](const std::string& bytes, const Chunk* chunk) { channel.send("", bytes, chunk); }),
      address(std::move(dialled)) {}

void Dialler::dial(LinkId link, const Endpoint& endpoint, const SecretKey& key) {
  const Unresolved wanted{endpoint, key, real_clock().now()};
  if (const auto answer = resolver_.poll(endpoint.address.host, wanted.asked_at)) return connect(link, wanted, *answer);
  unresolved_.emplace(link, wanted);
}

void Dialler::connect_resolved() {
  for (auto entry = unresolved_.begin(); entry != unresolved_.end();) {
    const auto& [link, dial] = *entry;
    const std::string& name = dial.endpoint.address.host;
    std::optional<Resolver::Answer> answer = resolver_.poll(name, dial.asked_at);
    if (!answer && real_clock().now() >= dial.asked_at + kPatienceWithName) answer = Resolver::timed_out(name);
    if (answer) connect(link, dial, *answer);
    entry = answer ? unresolved_.erase(entry) : std::next(entry);
  }
}

void Dialler::connect(LinkId link, const Unresolved& dial, const Resolver::Answer& answer) {
  if (answer.hosts.empty()) return refuse(link, answer.failure);
  const std::string address = dial.endpoint.address.text();
  Endpoint numeric = dial.endpoint;
  numeric.address.host = answer.hosts[misses_[address] % answer.hosts.size()];
  try {
    connections_[link] = std::make_shared<Connection>(io_, WatchedSocket::dial(context_, numeric, dial.key), address);
  } catch (const Error& failure) {
    return refuse(link, failure.what());
  }
  for (const Message& message : dial.messages) send(link, message);
}

void Dialler::hang_up(LinkId link) {
  unresolved_.erase(link);
  const auto removed = connections_.extract(link);
  if (!removed) return;
  removed.mapped()->bundler.flush();
  if (!removed.mapped()->answered) ++misses_[removed.mapped()->address];
}

void Dialler::hang_up_all() {
  while (!connections_.empty()) hang_up(connections_.begin()->first);
}

void Dialler::send(LinkId link, const Message& message) {
  if (const auto found = connections_.find(link); found != connections_.end()) {
    return found->second->bundler.send(message);
  }
  if (const auto found = unresolved_.find(link); found != unresolved_.end()) found->second.messages.push_back(message);
}

Traffic Dialler::traffic(LinkId link) const {
  const auto found = connections_.find(link);
  return found == connections_.end() ? Traffic{} : found->second->channel.socket->traffic();
}

void Dialler::receive(NetworkEvents& events) {
  connect_resolved();
  // The loop is over a copy, because handlers dial and hang up.
  std::vector<std::pair<LinkId, std::shared_ptr<Connection>>> ready;
  for (const auto& entry : connections_) {
    if (entry.second->channel.unsettled()) ready.emplace_back(entry);
  }
  for (const auto& [link, connection] : ready) receive(events, link, *connection);
  for (const auto& [link, why] : std::exchange(failures_, {})) events.on_dialled_closed(link, why);
}

void Dialler::receive(NetworkEvents& events, LinkId link, Connection& connection) {
  Channel& channel = connection.channel;
  channel.data.unsettle();
  for (int i = 0;; ++i) {
    if (i == kMessagesPerPass) return;
    const Parts parts = receive_parts(channel.socket->data());
    if (parts.empty()) break;
    if (!std::exchange(connection.answered, true)) channel.socket->linger();
    for (Unbundler messages = unbundle(parts, 0);;) {
      std::optional<Message> message;
      try {
        message = messages.next();
      } catch (const Error& flaw) {
        return events.on_dialled_closed(link, flaw.what());
      }
      if (!message) break;
      connection.bundler.on_received(*message);
      events.on_dialled_message(link, *message);
    }
  }
  if (!channel.events.unsettled()) return;
  if (const auto event = channel.socket->next_event()) events.on_dialled_closed(link, describe(*event));
}

bool Dialler::settle() {
  bool settled = failures_.empty();
  for (const auto& [link, connection] : connections_) {
    connection->bundler.flush();
    settled = connection->channel.settle() && settled;
  }
  return settled;
}

}  // namespace fanlog::link
