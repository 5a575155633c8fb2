#pragma once

#include <atomic>
#include <catch2/catch.hpp>
#include <thread>

#include "relay/node/node_host.h"
#include "tests/harness/poll.h"
#include "tests/harness/temp_dir.h"
#include "tests/queue/frame_maker.h"
#include "topology/document.h"
#include "topology/keys.h"

namespace fanlog::test {

class RunningNode {
 public:
  RunningNode(const TopologyFile& file, const std::string& name) : host(file, name) {
    node.on_request([](const ControlRequest& request) { return ControlReply{.frame = FrameNumber(request.id + 1)}; });
    thread_ = std::thread([this] {
      host.run();
      ended = true;
    });
  }
  ~RunningNode() {
    host.stop();
    thread_.join();
  }

  NodeHost host;
  Node& node = host.node();
  std::atomic<bool> ended = false;

 private:
  std::thread thread_;
};

// Real nodes on the loopback interface, a thread each.
class LoopbackTree {
 public:
  LoopbackTree() {
    create_key_pair(file.keys_dir, kOperator);
    file.topology.operator_key = read_public_key(file.keys_dir, kOperator);
    add("hq", Role::Origin, {});
  }

  void add(const std::string& name, Role role, const std::vector<std::string>& parents) {
    create_key_pair(file.keys_dir, name);
    NodeSpec& node = file.topology.nodes[name];
    node = {.name = name, .role = role, .parents = {{"hq", parents}}, .key = read_public_key(file.keys_dir, name)};
    if (role != Role::Sink) file.local[name].listen = node.address = Address{"127.0.0.1", free_port()};
  }

  void start(const std::string& name) { start(name, file); }
  void start(const std::string& name, const TopologyFile& its_file) {
    running[name] = std::make_unique<RunningNode>(its_file, name);
    if (its_file.topology.node(name).role == Role::Sink) queue(name).start_at(0);
  }
  void start_all() {
    for (const auto& [name, spec] : file.topology.nodes) start(name);
  }
  void stop(const std::string& name) { running.erase(name); }

  Node& node(const std::string& name) { return running.at(name)->node; }
  StreamQueue& queue(const std::string& name) { return node(name).queue("hq"); }
  SecretKey key(const std::string& name) const { return read_secret_key(file.keys_dir, name); }

  std::optional<ControlReply> ask(const std::string& name, const ControlRequest& request, const SecretKey& as) {
    return ControlClient(*file.topology.node(name).address, node(name).key().public_key(), as)
        .ask(request, std::chrono::seconds(20));
  }

  void activate() {
    const Topology next = next_version(node("hq").active_topology()->topology, file.topology);
    const auto reply =
        ask("hq", {.kind = ControlRequest::Kind::Activate, .document = sign_topology(next, key(kOperator))},
            key(kOperator));
    REQUIRE(reply);
    REQUIRE(reply->error.empty());
  }

  void append(int count, size_t bytes = 100, const std::vector<std::string>& sinks = {}) {
    if (!live) live.emplace(key("hq"));
    for (int i = 0; i < count; ++i) queue("hq").append(live->next(bytes, sinks));
  }

  void await_all_frames(const std::string& name) {
    eventually([&] { return live->is_held_by(queue(name), 0, {name}); }, "all frames at " + name);
  }

  void await_state(const std::string& name, NodeState state) {
    const auto has_state = [&] {
      for (const NodeReport& report : node("hq").reports("hq")) {
        if (report.name == name) return report.role.state == state;
      }
      return false;
    };
    eventually(has_state, "the state of " + name);
  }

  TempDir folder;
  TopologyFile file{folder.path() / "fanlog.toml", folder.path() / "data", folder.path() / "keys"};
  std::optional<FrameMaker> live;
  std::map<std::string, std::unique_ptr<RunningNode>> running;
};

}  // namespace fanlog::test
