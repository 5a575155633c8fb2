#include "relay/net/downlinks.h"

#include <algorithm>

#include "support/log.h"

namespace fanlog::link {

Downlinks::Downlinks(TopologyStore& topology_store, Network& network, const Clock& clock,
                     std::function<void(const std::string&)> on_closed)
    : topology_store_(topology_store), network_(network), clock_(clock), on_closed_(std::move(on_closed)) {}

bool Downlinks::on_message(const std::string& peer, const RoutingId& routing_id, const Bytes32& key,
                           const Message& message) {
  auto found = sessions_.find(peer);
  const auto is_current = [&] {
    return found != sessions_.end() && found->second.routing_id == routing_id && found->second.id == message.session;
  };
  const bool hello = std::holds_alternative<Hello>(message.body);
  if (hello && !is_current()) {
    if (found != sessions_.end()) end(found);
    found = sessions_.emplace(peer, Session{routing_id, key, message.session}).first;
    log::info("{} has connected", peer);
  }
  if (!is_current()) {
    transmit({.routing_id = routing_id, .id = message.session}, "", Reset{});
    return false;
  }
  Session& session = found->second;
  session.liveness.on_message(clock_.now());
  session.revision = message.revision;
  const auto* ping = std::get_if<Ping>(&message.body);
  if (ping != nullptr) session.liveness.set_round_trip(ping->round_trip);
  session.peer_version = std::max(session.peer_version, message.topology_version);
  update(session);
  if (hello || ping != nullptr) transmit(session, "", Ping{});
  return true;
}

void Downlinks::on_closed(const RoutingId& routing_id) {
  const auto found = std::find_if(sessions_.begin(), sessions_.end(),
                                  [&](const auto& entry) { return entry.second.routing_id == routing_id; });
  if (found != sessions_.end()) end(found);
}

void Downlinks::on_traffic(const RoutingId& routing_id) {
  for (auto& [peer, session] : sessions_) {
    if (session.routing_id == routing_id) session.liveness.on_message(clock_.now());
  }
}

void Downlinks::review() {
  const Instant now = clock_.now();
  for (auto entry = sessions_.begin(); entry != sessions_.end();) {
    const std::string* owner = topology_store_.identify(entry->second.key);
    Liveness& life = entry->second.liveness;
    life.on_traffic(network_.accepted_traffic(entry->second.routing_id));
    const bool valid = owner != nullptr && *owner == entry->first && now <= life.deadline() + life.patience();
    if (!valid) transmit(entry->second, "", Reset{});
    if (valid && life.is_amid_a_message()) transmit(entry->second, "", Ping{.is_unasked = true});
    entry = valid ? std::next(entry) : end(entry);
  }
}

Downlinks::Sessions::iterator Downlinks::end(Sessions::iterator session) {
  log::info("{} has disconnected", session->first);
  on_closed_(session->first);
  return sessions_.erase(session);
}

const Liveness* Downlinks::liveness(const std::string& peer) const {
  const auto found = sessions_.find(peer);
  return found == sessions_.end() ? nullptr : &found->second.liveness;
}

void Downlinks::send(const std::string& peer, const std::string& stream, Body body) {
  const auto found = sessions_.find(peer);
  if (found != sessions_.end()) transmit(found->second, stream, std::move(body));
}

void Downlinks::transmit(const Session& session, const std::string& stream, Body body) {
  network_.send_down(session.routing_id, {session.id, topology_store_.version(), stream, std::move(body)});
}

void Downlinks::update(Session& session) {
  if (session.peer_version >= topology_store_.version()) return;
  session.peer_version = topology_store_.version();
  transmit(session, "", Document{topology_store_.document()});
}

void Downlinks::spread_document() {
  for (auto& [peer, session] : sessions_) update(session);
}

}  // namespace fanlog::link
