#include "relay/net/uplinks.h"

#include <algorithm>

#include "support/log.h"

namespace fanlog::link {
namespace {

// The wait before the next attempt is a fixed fraction of the time that the peer has not answered. So nodes that start
// together connect at once, and a parent that is long gone is seldom dialled.
constexpr int kBackOffDivisor = 20;
constexpr Instant::duration kShortestBackOff = std::chrono::milliseconds(10);
constexpr Instant::duration kLongestBackOff = std::chrono::seconds(1);

// Nodes start in any order, so a short absence is no trouble.
constexpr std::chrono::seconds kTroubleAfter{2};

std::string with_address(const std::string& peer, const Endpoint& endpoint) {
  return endpoint.address.host.empty() ? peer : fmt::format("{} at {}", peer, endpoint.address.text());
}

}  // namespace

Uplinks::Uplinks(TopologyStore& topology_store, Network& network, const Clock& clock,
                 std::function<void(const std::string&)> on_closed)
    : topology_store_(topology_store),
      network_(network),
      clock_(clock),
      on_closed_(std::move(on_closed)),
      last_id_(static_cast<LinkId>(clock.wall_time())) {}

void Uplinks::want(const std::set<std::string>& peers, const std::set<std::string>& informants) {
  for (auto entry = links_.begin(); entry != links_.end();) {
    const bool wanted = peers.contains(entry->first) || informants.contains(entry->first);
    if (!wanted && entry->second.id != 0) close(entry->first, entry->second, "it is no longer needed");
    entry = wanted ? std::next(entry) : links_.erase(entry);
  }
  for (const std::set<std::string>* group : {&informants, &peers}) {
    for (const std::string& peer : *group) {
      links_.try_emplace(peer, Link{.down_since = clock_.now()}).first->second.is_needed = group == &peers;
    }
  }
}

void Uplinks::review(bool end_all) {
  for (auto& [peer, link] : links_) {
    const std::vector<Endpoint> valid = topology_store_.endpoints(peer);
    if (link.id != 0 && (end_all || std::count(valid.begin(), valid.end(), link.endpoint) == 0)) {
      close(peer, link, "an address or key has changed");
    }
    if (link.id == 0) link.due_at = clock_.now();
  }
}

Uplinks::Links::iterator Uplinks::find(LinkId id) {
  return std::find_if(links_.begin(), links_.end(), [&](const auto& entry) { return entry.second.id == id; });
}

std::optional<std::string> Uplinks::on_message(LinkId id, const Message& message) {
  const auto entry = find(id);
  if (entry == links_.end() || message.session != id) return std::nullopt;
  auto& [peer, link] = *entry;
  if (std::holds_alternative<Reset>(message.body)) {
    close(peer, link, "it ended the session");
    return std::nullopt;
  }
  if (!link.answered && link.is_needed) log::info("connected to {}", with_address(peer, link.endpoint));
  link.answered = true;
  link.trouble_logged = false;
  link.heard_at = clock_.now();
  link.peer_version = std::max(link.peer_version, message.topology_version);
  update(link);
  return peer;
}

void Uplinks::on_closed(LinkId id, const std::string& why) {
  const auto entry = find(id);
  if (entry != links_.end()) close(entry->first, entry->second, why);
}

Instant Uplinks::advance() {
  const Instant now = clock_.now();
  Instant next = Instant::max();
  for (auto& [peer, link] : links_) {
    if (link.id != 0 && now > link.heard_at + kSilence) close(peer, link, "it does not answer");
    if (now >= link.due_at && link.id == 0) {
      dial(peer, link);
    } else if (now >= link.due_at) {
      link.due_at = now + kHeartbeat;
      transmit(link, "", Ping{});
    }
    if (link.is_needed && !link.answered && !link.trouble_logged && !trouble(peer).empty()) {
      log::warning("{}; still trying", link.trouble);
      link.trouble_logged = true;
    }
    next = std::min(next, link.due_at);
  }
  return next;
}

void Uplinks::dial(const std::string& peer, Link& link) {
  const std::vector<Endpoint> endpoints = topology_store_.endpoints(peer);
  if (endpoints.empty()) {
    return back_off(link, fmt::format("cannot reach {0}: {0}.pub is not in keys_dir", peer));
  }
  link.id = ++last_id_;
  link.endpoint = endpoints[link.attempts++ % endpoints.size()];
  link.peer_version = 0;
  link.heard_at = clock_.now();
  link.due_at = link.heard_at + kHeartbeat;
  network_.dial(link.id, link.endpoint);
  transmit(link, "", Hello{});
}

void Uplinks::close(const std::string& peer, Link& link, const std::string& why) {
  network_.hang_up(link.id);
  link.id = 0;
  const bool had_session = link.answered;
  link.answered = false;
  if (had_session) {
    if (link.is_needed) log::info("the link to {} is closed: {}", peer, why);
    link.down_since = link.heard_at;
    // What worked last is tried first, unless it fell silent and the peer may have moved to another of its addresses.
    const NodeSpec* spec = topology_store_.topology().find(peer);
    const bool has_spares = spec != nullptr && !spec->spare_addresses.empty();
    if (!has_spares || clock_.now() <= link.heard_at + kSilence) --link.attempts;
  }
  back_off(link, fmt::format("cannot reach {}: {}", with_address(peer, link.endpoint), why));
  if (had_session) on_closed_(peer);
}

void Uplinks::back_off(Link& link, std::string trouble) {
  const Instant now = clock_.now();
  link.trouble = std::move(trouble);
  link.due_at = now + std::clamp((now - link.down_since) / kBackOffDivisor, kShortestBackOff, kLongestBackOff);
}

bool Uplinks::has_session(const std::string& peer) const {
  const auto entry = links_.find(peer);
  return entry != links_.end() && entry->second.answered;
}

void Uplinks::send(const std::string& peer, const std::string& stream, Body body) {
  const auto entry = links_.find(peer);
  if (entry != links_.end() && entry->second.answered) transmit(entry->second, stream, std::move(body));
}

void Uplinks::transmit(const Link& link, const std::string& stream, Body body) {
  network_.send_up(link.id, {link.id, topology_store_.version(), stream, std::move(body)});
}

void Uplinks::update(Link& link) {
  if (!link.answered || link.peer_version >= topology_store_.version()) return;
  link.peer_version = topology_store_.version();
  transmit(link, "", Document{topology_store_.document()});
}

void Uplinks::spread_document() {
  for (auto& [peer, link] : links_) update(link);
}

std::string Uplinks::trouble(const std::string& peer) const {
  const auto entry = links_.find(peer);
  if (entry == links_.end() || entry->second.answered) return {};
  return clock_.now() >= entry->second.down_since + kTroubleAfter ? entry->second.trouble : "";
}

}  // namespace fanlog::link
