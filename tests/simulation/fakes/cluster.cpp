#include "tests/simulation/fakes/cluster.h"

#include <utility>

#include "support/error.h"
#include "topology/document.h"
#include "topology/keys.h"

namespace fanlog::test {
namespace {

// ZeroMQ's framing and CURVE add this to each part of a message.
constexpr size_t kOverheadOfPart = 40;
constexpr int kRoundTripsOfHandshake = 5;

const Bytes32& curve_key(const std::string& name) {
  static std::map<std::string, Bytes32> keys;
  const auto [entry, is_new] = keys.try_emplace(name);
  if (is_new) entry->second = Cluster::key(name).public_key().curve();
  return entry->second;
}

}  // namespace

class Cluster::Host final : public link::Network {
 public:
  Host(Cluster& cluster, const std::string& name)
      : cluster_(cluster), name_(name), topology_store(cluster.file, name, key(name), cluster.disk(name), cluster) {
    if (cluster.runs_threads) {
      node.emplace(topology_store, *this, "/", cluster.options);
    } else {
      bare_links.emplace(topology_store, *this, cluster,
                         [this](const std::string& stream) -> DiskQueue& { return open(stream); });
    }
  }

  void dial(link::LinkId id, const link::Endpoint& endpoint) override {
    const std::string& peer = endpoint.address.host;
    Connection& connection = cluster_.connections_[std::to_string(++cluster_.routing_ids_)] = {{name_}, {peer}, id};
    if (!cluster_.is_up(peer) || cluster_.severed_.contains({name_, peer})) {
      return cluster_.close(connection.acceptor, connection.dialler);
    }
    const Instant::duration round_trip = 2 * cluster_.shape_between(connection.dialler, connection.acceptor).delay;
    connection.dialler.busy_until = connection.shakes_hands_until = cluster_.now_ + kRoundTripsOfHandshake * round_trip;
  }

  void hang_up(link::LinkId id) override {
    if (Connection* connection = find(id)) cluster_.close(connection->dialler, connection->acceptor);
  }

  void send_up(link::LinkId id, const link::Message& message) override {
    if (Connection* connection = find(id)) cluster_.send(connection->dialler, connection->acceptor, message);
  }

  void send_down(const link::RoutingId& routing_id, const link::Message& message) override {
    const auto found = cluster_.connections_.find(routing_id);
    if (found != cluster_.connections_.end()) cluster_.send(found->second.acceptor, found->second.dialler, message);
  }

  link::Traffic dialled_traffic(link::LinkId id) override {
    const Connection* connection = find(id);
    if (connection == nullptr) return {};
    link::Traffic traffic = cluster_.traffic(connection->dialler, connection->acceptor);
    // Each round trip of the handshake brings some bytes.
    const auto round_trip = 2 * cluster_.shape_between(connection->dialler, connection->acceptor).delay;
    const bool answers = connection->acceptor.open && !cluster_.stalled_.contains({connection->acceptor.node, name_});
    for (int i = 0; answers && round_trip.count() != 0 && i < kRoundTripsOfHandshake; ++i) {
      const Instant arrival = connection->shakes_hands_until - i * round_trip;
      if (arrival <= cluster_.now_) traffic.last_arrival = std::max(traffic.last_arrival, arrival);
    }
    return traffic;
  }

  link::Traffic accepted_traffic(const link::RoutingId& routing_id) override {
    const auto found = cluster_.connections_.find(routing_id);
    if (found == cluster_.connections_.end()) return {};
    return cluster_.traffic(found->second.acceptor, found->second.dialler);
  }

  void use_key(const SecretKey& /*key*/) override {}

 private:
  DiskQueue& open(const std::string& stream) {
    DiskQueue::Options own = cluster_.options;
    own.is_origin = topology_store.topology().node(name_).role == Role::Origin;
    return queues.try_emplace(stream, cluster_.disk(name_), "/streams/" + stream, own).first->second;
  }

  Connection* find(link::LinkId id) {
    for (auto& [routing_id, connection] : cluster_.connections_) {
      if (connection.id == id && connection.dialler.open && connection.dialler.node == name_) return &connection;
    }
    return nullptr;
  }

  Cluster& cluster_;
  std::string name_;

 public:
  std::map<std::string, DiskQueue> queues;
  link::TopologyStore topology_store;
  // Exactly one of these two is set.
  std::optional<link::Protocol> bare_links;
  std::optional<Node> node;
};

Cluster::Cluster() {
  file.topology.operator_key = key(kOperator).public_key();
  add("hq", Role::Origin, {});
}

Cluster::~Cluster() = default;

const SecretKey& Cluster::key(const std::string& name) {
  static std::map<std::string, SecretKey> keys;
  return keys.try_emplace(name, hash_of(name)).first->second;
}

void Cluster::add(const std::string& name, Role role, const std::vector<std::string>& parents) {
  disk(name).clock = this;
  disk(name).make_folder(file.node_dir(name));
  file.topology.nodes[name] = {.name = name,
                               .role = role,
                               .address = Address{name, 1},
                               .parents = {{role == Role::Origin ? name : "hq", parents}},
                               .key = key(name).public_key()};
}

void Cluster::move(const std::string& name, const std::vector<std::string>& parents) {
  file.topology.nodes.at(name).parents["hq"] = parents;
}

std::string Cluster::activate() {
  const Topology next = next_version(hosts_.at("hq")->topology_store.topology(), file.topology);
  std::string document = sign_topology(next, key(kOperator));
  const auto reply = std::get<ControlReply>(ask("hq", {.kind = ControlRequest::Kind::Activate, .document = document}));
  if (!reply.error.empty()) throw Error("{}", reply.error);
  return document;
}

link::Body Cluster::ask(const std::string& name, const ControlRequest& request) {
  connections_[kOperator] = {{kOperator}, {name}};
  protocol(name).on_accepted_message(kOperator, curve_key(kOperator), {.body = request});
  return link::decode(connections_.extract(kOperator).mapped().dialler.inbox.at(0).message, "").body;
}

void Cluster::start(const std::string& name) {
  stop(name);
  disk(name).make_folder(file.node_dir(name));
  auto host = std::make_unique<Host>(*this, name);
  hosts_[name] = std::move(host);
}

void Cluster::stop(const std::string& name, Exit exit) {
  hosts_.erase(name);
  for (auto& [routing_id, connection] : connections_) {
    const bool dialled = connection.dialler.node == name;
    End& own = dialled ? connection.dialler : connection.acceptor;
    if (own.node != name) continue;
    if (exit == Exit::Closing) close(own, dialled ? connection.acceptor : connection.dialler);
    own.open = false;
  }
}

std::vector<std::string> Cluster::running() const {
  std::vector<std::string> names;
  for (const auto& [name, host] : hosts_) names.push_back(name);
  return names;
}

void Cluster::reset(const std::string& one, const std::string& other) {
  for (auto& [routing_id, connection] : connections_) {
    if (std::set{connection.dialler.node, connection.acceptor.node} != std::set{one, other}) continue;
    connection.dialler.inbox = {{now_ + latency()}};
    connection.acceptor.inbox = {{now_ + latency()}};
  }
}

void Cluster::cut(const std::string& one, const std::string& other, bool severed) {
  severed_.erase({one, other});
  if (!severed) return;
  severed_.insert({one, other});
  reset(one, other);
}

void Cluster::stall(const std::string& from, const std::string& to, bool stalled) {
  stalled_.erase({from, to});
  if (stalled) stalled_.insert({from, to});
}

void Cluster::inject(const std::string& child, const std::string& parent, link::Body body) {
  for (auto& [routing_id, connection] : connections_) {
    if (connection.dialler.node != child || connection.acceptor.node != parent) continue;
    send(connection.dialler, connection.acceptor, {connection.id, 0, "hq", body});
    flush(child);
  }
}

void Cluster::send(End& from, End& to, const link::Message& message) {
  if (!from.open) return;
  if (on_send) on_send(from.node, to.node, message);
  bundler_of(from, to).send(message);
}

link::Bundler& Cluster::bundler_of(End& from, End& to) {
  if (from.bundler) return *from.bundler;
  return from.bundler.emplace([this, &from, &to](const std::string& bytes, const link::Chunk* chunk) {
    transmit(from, to, bytes, chunk != nullptr ? chunk->bytes : "");
  });
}

Cluster::Shape Cluster::shape_between(const End& one, const End& other) const {
  const auto found = shapes_.empty() ? shapes_.end() : shapes_.find({one.node, other.node});
  return found == shapes_.end() ? Shape{} : found->second;
}

void Cluster::transmit(End& from, End& to, const std::string& bytes, std::string_view attachment) {
  if (!from.open || !to.open) return;
  const Shape shape = shape_between(from, to);
  const uint64_t size = bytes.size() + attachment.size() + kOverheadOfPart * (attachment.empty() ? 1 : 2);
  wire_bytes[{from.node, to.node}] += size;
  const std::chrono::nanoseconds length(shape.bytes_per_second == 0 ? 0
                                                                    : size * 1'000'000'000 / shape.bytes_per_second);
  from.busy_until = std::max(from.busy_until, now_) + length;
  to.inbox.push_back({from.busy_until + shape.delay + latency(), bytes, std::string(attachment), length});
}

void Cluster::flush(const std::string& name) {
  for (auto& [routing_id, connection] : connections_) {
    for (End* end : {&connection.dialler, &connection.acceptor}) {
      if (end->bundler && end->bundler->holds_messages() && end->node == name) end->bundler->flush();
    }
  }
}

// It gives no round trip, as if TCP ended at a proxy, so that the protocol has to find that out.
link::Traffic Cluster::traffic(const End& end, const End& other) const {
  if (end.inbox.empty() || stalled_.contains({other.node, end.node})) return {end.last_arrival};
  const Packet& next = end.inbox.front();
  return {now_ >= next.due - next.length ? std::min(now_, next.due) : end.last_arrival};
}

// What the end has sent still arrives, perhaps after what it sends on a later connection.
void Cluster::close(End& end, End& other) {
  if (end.bundler) end.bundler->flush();
  if (std::exchange(end.open, false)) other.inbox.push_back({now_ + shape_between(end, other).delay + latency()});
}

std::optional<Cluster::Packet> Cluster::receive(End& end, const End& other) {
  if (!end.open || end.inbox.empty() || end.inbox.front().due > now_ || stalled_.contains({other.node, end.node})) {
    return std::nullopt;
  }
  Packet packet = std::move(end.inbox.front());
  end.inbox.pop_front();
  end.open = !packet.message.empty();
  end.last_arrival = packet.due;
  return packet;
}

void Cluster::deliver_to_dialler(Connection& connection) {
  while (const std::optional<Packet> packet = receive(connection.dialler, connection.acceptor)) {
    link::Protocol& node = protocol(connection.dialler.node);
    if (packet->message.empty()) return node.on_dialled_closed(connection.id, "the connection was closed");
    link::Unbundler messages(packet->message, packet->attachment);
    while (const std::optional<link::Message> message = messages.next()) {
      bundler_of(connection.dialler, connection.acceptor).on_received(*message);
      node.on_dialled_message(connection.id, *message);
    }
  }
}

void Cluster::deliver_to_acceptor(const link::RoutingId& routing_id, Connection& connection) {
  while (const std::optional<Packet> packet = receive(connection.acceptor, connection.dialler)) {
    link::Protocol& node = protocol(connection.acceptor.node);
    if (packet->message.empty()) return node.on_accepted_closed(routing_id);
    const Bytes32& sender = curve_key(connection.dialler.node);
    connection.accepted =
        connection.accepted || node.identify(sender, connection.dialler.node) != link::KeyHolder::Stranger;
    if (!connection.accepted) return close(connection.acceptor, connection.dialler);
    link::Unbundler messages(packet->message, packet->attachment);
    while (const std::optional<link::Message> message = messages.next()) {
      bundler_of(connection.acceptor, connection.dialler).on_received(*message);
      node.on_accepted_message(routing_id, sender, *message);
    }
  }
}

void Cluster::deliver(const std::string& name) {
  for (auto entry = connections_.begin(); entry != connections_.end();) {
    Connection& connection = entry->second;
    if (!connection.dialler.inbox.empty() && connection.dialler.node == name) deliver_to_dialler(connection);
    if (!connection.acceptor.inbox.empty() && connection.acceptor.node == name) {
      deliver_to_acceptor(entry->first, connection);
    }
    entry = connection.dialler.open || connection.acceptor.open ? std::next(entry) : connections_.erase(entry);
  }
}

void Cluster::advance(const std::string& name) {
  while (protocol(name).advance() <= now_) continue;
  flush(name);
}

link::Protocol& Cluster::protocol(const std::string& name) {
  Host& host = *hosts_.at(name);
  return host.node ? host.node->links() : *host.bare_links;
}

Node& Cluster::node(const std::string& name) { return hosts_.at(name)->node.value(); }

std::map<std::string, DiskQueue>& Cluster::queues(const std::string& name) { return hosts_.at(name)->queues; }

}  // namespace fanlog::test
