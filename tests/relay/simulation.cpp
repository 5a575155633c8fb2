#include "tests/relay/simulation.h"

#include <utility>

#include "topology/document.h"
#include "topology/keys.h"

namespace fanlog::test {

class Simulation::Host final : public link::Network {
 public:
  Host(Simulation& world, const std::string& name)
      : world_(world),
        name_(name),
        governor(world.file, name, world.key(name), world.disk(name), world),
        protocol(governor, *this, world, [this](const std::string& stream) -> DiskQueue& { return open(stream); }) {}

  void dial(link::LinkId id, const link::Endpoint& endpoint) override {
    const std::string& parent = endpoint.address.host;
    const auto found = world_.hosts_.find(parent);
    const bool admitted = found != world_.hosts_.end() && !world_.severed_.contains({name_, parent}) &&
                          found->second->protocol.admits(world_.key(name_).public_key().curve(), name_);
    world_.connections_[std::to_string(++world_.routes_)] = {name_, parent, id, {}, {}, !admitted};
  }

  void hang_up(link::LinkId id) override {
    if (Connection* connection = find(id)) connection->closed = true;
  }

  void send_up(link::LinkId id, const link::Message& message) override {
    const auto* piece = std::get_if<link::Piece>(&message.body);
    if (Connection* connection = find(id))
      connection->up.push_back({link::encode(message), std::string(piece != nullptr ? piece->bytes : "")});
  }

  void send_down(const link::Route& route, const link::Message& message) override {
    const auto found = world_.connections_.find(route);
    if (found == world_.connections_.end()) return;
    const auto* piece = std::get_if<link::Piece>(&message.body);
    found->second.down.push_back({link::encode(message), std::string(piece != nullptr ? piece->bytes : "")});
    world_.bytes_sent_to[found->second.child] += found->second.down.back().attachment.size();
  }

  void use_key(const SecretKey& /*key*/) override {}

 private:
  DiskQueue& open(const std::string& stream) {
    const DiskQueue::Options small{
        .segment_bytes = 4000, .cache_bytes = 5000, .zeros_ahead = 500, .is_origin = stream == name_};
    return queues.try_emplace(stream, world_.disk(name_), "/streams/" + stream, small).first->second;
  }

  Connection* find(link::LinkId id) {
    for (auto& [route, connection] : world_.connections_) {
      if (connection.child == name_ && connection.id == id) return &connection;
    }
    return nullptr;
  }

  Simulation& world_;
  std::string name_;

 public:
  std::map<std::string, DiskQueue> queues;
  link::Governor governor;
  link::Protocol protocol;
};

Simulation::Simulation() {
  file.topology.operator_key = key(kOperator).public_key();
  add("hq", Role::Origin, {});
}

Simulation::~Simulation() = default;

const SecretKey& Simulation::key(const std::string& name) {
  return keys_.try_emplace(name, hash_of(name)).first->second;
}

void Simulation::add(const std::string& name, Role role, const std::vector<std::string>& parents) {
  file.topology.nodes[name] = {.name = name,
                               .role = role,
                               .address = Address{name, 1},
                               .parents = {{role == Role::Origin ? name : "hq", parents}},
                               .key = key(name).public_key()};
}

void Simulation::move(const std::string& name, const std::vector<std::string>& parents) {
  file.topology.nodes.at(name).parents["hq"] = parents;
}

std::string Simulation::activate() {
  const Topology next = next_version(hosts_.at("hq")->governor.topology(), file.topology);
  std::string document = sign_topology(next, key(kOperator));
  const auto reply = std::get<ControlReply>(ask("hq", {.kind = ControlRequest::Kind::Activate, .document = document}));
  if (!reply.error.empty()) throw Error("{}", reply.error);
  return document;
}

link::Body Simulation::ask(const std::string& name, const ControlRequest& request) {
  connections_[kOperator] = {};
  hosts_.at(name)->protocol.on_accepted_message(kOperator, key(kOperator).public_key().curve(), {.body = request});
  return link::decode(connections_.extract(kOperator).mapped().down.at(0).message, "").body;
}

void Simulation::start(const std::string& name, bool undecided) {
  hosts_[name] = std::make_unique<Host>(*this, name);
  if (file.topology.node(name).role != Role::Sink || undecided) return;
  for (auto& [stream, queue] : hosts_[name]->queues) queue.start_at(0);
}

void Simulation::start_all() {
  for (const auto& [name, node] : file.topology.nodes) start(name);
}

void Simulation::stop(const std::string& name) {
  hosts_.erase(name);
  for (auto& [route, connection] : connections_) {
    connection.closed = connection.closed || connection.child == name || connection.parent == name;
  }
}

void Simulation::lose_power(const std::string& name, std::mt19937& random) {
  stop(name);
  disk(name).lose_power(random);
}

void Simulation::freeze(const std::string& name, bool frozen) {
  frozen_.erase(name);
  if (frozen) frozen_.insert(name);
}

void Simulation::cut(const std::string& child, const std::string& parent, bool severed) {
  severed_.erase({child, parent});
  if (!severed) return;
  severed_.insert({child, parent});
  for (auto& [route, connection] : connections_) {
    connection.closed = connection.closed || (connection.child == child && connection.parent == parent);
  }
}

void Simulation::inject(const std::string& child, const std::string& parent, link::Body body) {
  for (auto& [route, connection] : connections_) {
    if (connection.child != child || connection.parent != parent) continue;
    connection.up.push_back({link::encode({connection.id, 0, "hq", body}), ""});
  }
}

void Simulation::append(int count, size_t bytes, const std::vector<std::string>& sinks) {
  for (int i = 0; i < count; ++i) queue("hq").append(live.next(bytes, sinks));
  queue("hq").release(kLiveLane, live.count());
}

Simulation::Host* Simulation::awake(const std::string& name) {
  const auto found = hosts_.find(name);
  return found == hosts_.end() || frozen_.contains(name) ? nullptr : found->second.get();
}

void Simulation::deliver(const link::Route& route, Connection& connection) {
  Host* parent = awake(connection.parent);
  Host* child = awake(connection.child);
  if (connection.closed) {
    if (parent != nullptr) parent->protocol.on_accepted_closed(route);
    if (child != nullptr) child->protocol.on_dialled_closed(connection.id, "the connection was closed");
    connections_.erase(link::Route(route));
    return;
  }
  if (child != nullptr) {
    for (const Packet& packet : std::exchange(connection.down, {})) {
      child->protocol.on_dialled_message(connection.id, link::decode(packet.message, packet.attachment));
    }
  }
  if (parent == nullptr || connection.up.empty()) return;
  const Bytes32 sender = key(connection.child).public_key().curve();
  for (const Packet& packet : std::exchange(connection.up, {})) {
    parent->protocol.on_accepted_message(route, sender, link::decode(packet.message, packet.attachment));
  }
}

void Simulation::run_for(std::chrono::milliseconds time, std::chrono::milliseconds step) {
  for (const Instant end = now_ + time; now_ < end; now_ += step) {
    for (auto entry = connections_.begin(); entry != connections_.end();) {
      auto& [route, connection] = *entry++;
      deliver(route, connection);
    }
    for (const auto& [name, host] : hosts_) {
      if (frozen_.contains(name)) continue;
      while (host->protocol.advance() <= now_) continue;
      if (!syncing) continue;
      for (auto& [stream, queue] : host->queues) {
        queue.sync_live();
        queue.tidy();
      }
    }
  }
}

DiskQueue& Simulation::queue(const std::string& name, const std::string& stream) {
  return hosts_.at(name)->queues.at(stream);
}

link::ReportBoard& Simulation::board(const std::string& name) { return hosts_.at(name)->protocol.stream("hq").board(); }

NodeReport Simulation::report(const std::string& name, const std::string& at) {
  for (NodeReport& report : board(at).reports()) {
    if (report.name == name) return report;
  }
  throw Error("{} knows nothing of {}", at, name);
}

}  // namespace fanlog::test
