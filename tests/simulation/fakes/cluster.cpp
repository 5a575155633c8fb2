#include "tests/simulation/fakes/cluster.h"

#include <utility>

#include "support/error.h"
#include "topology/document.h"
#include "topology/keys.h"

namespace fanlog::test {
namespace {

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
      cluster_.close(connection.acceptor, connection.dialler);
    }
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
  }
}

void Cluster::send(const End& from, End& to, const link::Message& message) {
  if (!from.open) return;
  if (on_send) on_send(from.node, to.node, message);
  if (!to.open) return;
  const auto* chunk = std::get_if<link::Chunk>(&message.body);
  to.inbox.push_back({now_ + latency(), link::encode(message), std::string(chunk != nullptr ? chunk->bytes : "")});
}

// What the end has sent still arrives, perhaps after what it sends on a later connection.
void Cluster::close(End& end, End& other) {
  if (std::exchange(end.open, false)) other.inbox.push_back({now_ + latency()});
}

std::optional<Cluster::Packet> Cluster::receive(End& end, const End& other) {
  if (!end.open || end.inbox.empty() || end.inbox.front().due > now_ || stalled_.contains({other.node, end.node})) {
    return std::nullopt;
  }
  Packet packet = std::move(end.inbox.front());
  end.inbox.pop_front();
  end.open = !packet.message.empty();
  return packet;
}

void Cluster::deliver_to_dialler(Connection& connection) {
  while (const std::optional<Packet> packet = receive(connection.dialler, connection.acceptor)) {
    link::Protocol& node = protocol(connection.dialler.node);
    if (packet->message.empty()) return node.on_dialled_closed(connection.id, "the connection was closed");
    node.on_dialled_message(connection.id, link::decode(packet->message, packet->attachment));
  }
}

void Cluster::deliver_to_acceptor(const link::RoutingId& routing_id, Connection& connection) {
  while (const std::optional<Packet> packet = receive(connection.acceptor, connection.dialler)) {
    link::Protocol& node = protocol(connection.acceptor.node);
    if (packet->message.empty()) return node.on_accepted_closed(routing_id);
    const Bytes32& sender = curve_key(connection.dialler.node);
    connection.accepted = connection.accepted || node.admits(sender, connection.dialler.node);
    if (!connection.accepted) return close(connection.acceptor, connection.dialler);
    node.on_accepted_message(routing_id, sender, link::decode(packet->message, packet->attachment));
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
}

link::Protocol& Cluster::protocol(const std::string& name) {
  Host& host = *hosts_.at(name);
  return host.node ? host.node->links() : *host.bare_links;
}

Node& Cluster::node(const std::string& name) { return hosts_.at(name)->node.value(); }

std::map<std::string, DiskQueue>& Cluster::queues(const std::string& name) { return hosts_.at(name)->queues; }

}  // namespace fanlog::test
