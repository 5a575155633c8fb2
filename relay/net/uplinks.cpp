#include "relay/net/uplinks.h"

#include <algorithm>
#include <utility>

#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::link {
namespace {

// The wait before the next attempt is a fixed fraction of the time that the peer has not answered. So nodes that start
// together connect at once, and a parent that is long gone is seldom dialled.
constexpr int kBackOffDivisor = 20;
constexpr Instant::duration kShortestBackOff = std::chrono::milliseconds(10);
constexpr Instant::duration kLongestBackOff = std::chrono::seconds(1);
// An attempt costs sockets and a key pair, so with many peers away each waits this much longer for every one of them.
constexpr Instant::duration kBackOffPerPeer = std::chrono::milliseconds(5);
constexpr size_t kMostInformantsAtOnce = 64;

// A handshake that still shows life after this time is on a long link. Until a ping has been timed, the round trip of
// such a link, or of one that has met silence, is taken to be at least the second figure.
constexpr std::chrono::milliseconds kQuickHandshake{500};
constexpr Instant::duration kPresumedRoundTrip = std::chrono::seconds(1);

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
  const auto peer = peers_by_id_.find(id);
  return peer == peers_by_id_.end() ? links_.end() : links_.find(peer->second);
}

std::optional<std::string> Uplinks::on_message(LinkId id, const Message& message) {
  const auto entry = find(id);
  if (entry == links_.end() || message.session != id) return std::nullopt;
  auto& [peer, link] = *entry;
  if (std::holds_alternative<Reset>(message.body)) {
    close(peer, link, "it ended the session");
    return std::nullopt;
  }
  const Instant now = clock_.now();
  link.revision = message.revision;
  if (!std::exchange(link.answered, true)) {
    if (link.is_needed) log::info("connected to {}", with_address(peer, link.endpoint));
    link.timed_out = false;
    link.failures.clear();
  }
  if (const auto* ping = std::get_if<Ping>(&message.body); ping != nullptr && !ping->is_unasked) {
    link.round_trips.on_answer(now);
    // The next ping is the first that can be timed.
    if (link.round_trips.answers() == 1) link.due_at = now;
    if (link.round_trips.is_known()) {
      link.round_trip = link.round_trips.usual();
      link.liveness.set_round_trip(link.round_trip);
    }
  }
  on_traffic(id, message.topology_version);
  return peer;
}

void Uplinks::on_traffic(LinkId id, uint64_t peer_version) {
  const auto entry = find(id);
  if (entry == links_.end()) return;
  Link& link = entry->second;
  link.liveness.on_message(clock_.now());
  link.peer_version = std::max(link.peer_version, peer_version);
  update(link);
}

void Uplinks::on_closed(LinkId id, const std::string& why) {
  const auto entry = find(id);
  if (entry != links_.end()) close(entry->first, entry->second, why);
}

Instant Uplinks::advance() {
  const Instant now = clock_.now();
  size_t unanswered = 0;
  bool has_informants_due = false;
  Instant next = Instant::max();
  for (auto& [peer, link] : links_) {
    if (link.id != 0 && (now >= link.due_at || now > link.liveness.deadline())) watch(peer, link);
    if (!link.answered) ++unanswered;
    if (now >= link.due_at && link.id != 0) {
      link.due_at = now + kHeartbeat;
      transmit(link, "", Ping{});
    } else if (now >= link.due_at && link.is_needed) {
      dial(peer, link);
    } else if (now >= link.due_at) {
      has_informants_due = true;
      continue;
    }
    next = std::min(next, link.due_at);
  }
  unanswered_ = unanswered;
  if (has_informants_due) dial_informants();
  return next;
}

// Ends the attempt or session if not a byte has come for too long.
void Uplinks::watch(const std::string& peer, Link& link) {
  link.liveness.on_traffic(network_.dialled_traffic(link.id));
  const bool shows_slow_life = link.liveness.heard_at() > link.dialled_at + kQuickHandshake;
  if (shows_slow_life && !link.round_trips.is_known()) {
    link.liveness.set_round_trip(std::max(link.round_trip, kPresumedRoundTrip));
    if (!link.answered) link.expected_until = link.liveness.deadline();
  }
  if (clock_.now() <= link.liveness.deadline()) return;
  link.timed_out = !link.answered;
  close(peer, link, "it does not answer");
}

// An origin asks all of its children that are missing, which may be thousands. Those that have waited longest go first.
void Uplinks::dial_informants() {
  size_t under_way = 0;
  std::vector<Links::iterator> due;
  for (auto entry = links_.begin(); entry != links_.end(); ++entry) {
    const Link& link = entry->second;
    if (link.is_needed) continue;
    if (link.id != 0) ++under_way;
    if (link.id == 0 && clock_.now() >= link.due_at) due.push_back(entry);
  }
  if (under_way >= kMostInformantsAtOnce) return;
  std::stable_sort(due.begin(), due.end(), [](auto a, auto b) { return a->second.due_at < b->second.due_at; });
  due.resize(std::min(due.size(), kMostInformantsAtOnce - under_way));
  for (const auto entry : due) dial(entry->first, entry->second);
}

void Uplinks::dial(const std::string& peer, Link& link) {
  const std::vector<Endpoint> endpoints = topology_store_.endpoints(peer);
  if (endpoints.empty()) {
    return back_off(link, fmt::format("cannot reach {0}: {0}.pub is not in keys_dir", peer));
  }
  link.id = ++last_id_;
  peers_by_id_[link.id] = peer;
  link.endpoint_index = link.attempts++ % endpoints.size();
  link.endpoint = endpoints[link.endpoint_index];
  link.failures.erase(link.failures.lower_bound(endpoints.size()), link.failures.end());
  link.peer_version = 0;
  link.dialled_at = clock_.now();
  link.due_at = link.dialled_at + kHeartbeat;
  link.round_trips = {};
  link.liveness = Liveness(link.dialled_at);
  link.liveness.set_round_trip(link.timed_out ? std::max(link.round_trip, kPresumedRoundTrip) : link.round_trip);
  network_.dial(link.id, link.endpoint);
  transmit(link, "", Hello{});
}

void Uplinks::close(const std::string& peer, Link& link, const std::string& why) {
  network_.hang_up(link.id);
  peers_by_id_.erase(std::exchange(link.id, 0));
  const bool had_session = std::exchange(link.answered, false);
  if (had_session) {
    if (link.is_needed) log::info("the link to {} is closed: {}", peer, why);
    link.down_since = link.liveness.heard_at();
    link.expected_until = clock_.now() + link.liveness.patience();
    // What worked last is tried first, unless it fell silent and the peer may have moved to another of its addresses.
    const NodeSpec* spec = topology_store_.topology().find(peer);
    const bool has_spares = spec != nullptr && !spec->spare_addresses.empty();
    if (!has_spares || clock_.now() <= link.liveness.deadline()) --link.attempts;
  }
  back_off(link, fmt::format("cannot reach {}: {}", with_address(peer, link.endpoint), why));
  if (had_session) on_closed_(peer);
}

void Uplinks::back_off(Link& link, std::string trouble) {
  const Instant now = clock_.now();
  link.failures[link.endpoint_index] = std::move(trouble);
  link.due_at = now + std::max(std::clamp((now - link.down_since) / kBackOffDivisor, kShortestBackOff, kLongestBackOff),
                               kBackOffPerPeer * static_cast<int>(unanswered_));
}

const Uplinks::Link* Uplinks::session(const std::string& peer) const {
  const auto entry = links_.find(peer);
  return entry != links_.end() && entry->second.answered ? &entry->second : nullptr;
}

const Liveness* Uplinks::liveness(const std::string& peer) const {
  const Link* link = session(peer);
  return link != nullptr ? &link->liveness : nullptr;
}

const RoundTrips* Uplinks::round_trips(const std::string& peer) const {
  const Link* link = session(peer);
  return link != nullptr ? &link->round_trips : nullptr;
}

uint16_t Uplinks::revision(const std::string& peer) const {
  const Link* link = session(peer);
  return link != nullptr ? link->revision : 0;
}

Instant Uplinks::expected_until(const std::string& peer) const {
  const auto entry = links_.find(peer);
  return entry == links_.end() ? Instant() : entry->second.expected_until;
}

void Uplinks::send(const std::string& peer, const std::string& stream, Body body) {
  const auto entry = links_.find(peer);
  if (entry != links_.end() && entry->second.answered) transmit(entry->second, stream, std::move(body));
}

void Uplinks::transmit(Link& link, const std::string& stream, Body body) {
  auto* ping = std::get_if<Ping>(&body);
  if (ping != nullptr) ping->round_trip = std::chrono::duration_cast<std::chrono::milliseconds>(link.round_trip);
  if (ping != nullptr || std::holds_alternative<Hello>(body)) link.round_trips.on_ping(clock_.now());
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
  if (entry == links_.end() || entry->second.answered || !entry->second.is_needed) return {};
  if (clock_.now() < entry->second.down_since + kTroubleAfter) return {};
  std::vector<std::string> distinct;
  for (const auto& [index, failure] : entry->second.failures) {
    if (std::count(distinct.begin(), distinct.end(), failure) == 0) distinct.push_back(failure);
  }
  return join(distinct, "; ");
}

}  // namespace fanlog::link
