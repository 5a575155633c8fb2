#include "relay/node/node_host.h"

#include "relay/net/event_loop.h"
#include "relay/node/folder_lock.h"
#include "relay/node/protocol.h"
#include "relay/node/topology_store.h"
#include "support/error.h"
#include "support/runtime/pacing.h"
#include "support/text/text.h"
#include "topology/keys.h"

namespace fanlog {
namespace {

constexpr std::chrono::seconds kPatienceWithPort{3};

std::unique_ptr<File> lock_folder(const TopologyFile& file, const std::string& name) {
  const FileSystem::Path folder = file.node_dir(name);
  if (std::unique_ptr<File> lock = try_lock_folder(folder)) return lock;
  throw Error(Remedy("Stop that one first, or wait for it with --standby"),
              "{} is already running: another process holds {}", name, folder.native());
}

// A node with several addresses is at the first that its host has.
void listen_at_first(link::EventLoop& loop, const std::vector<Address>& addresses, Instant patient_until) {
  for (;; sleep_for(std::chrono::milliseconds(50))) {
    std::vector<std::string> failures;
    for (const Address& address : addresses) {
      try {
        return loop.listen(address);
      } catch (const Error& failure) {
        failures.emplace_back(failure.what());
      }
    }
    if (steady_now() >= patient_until) throw Error("{}", join(failures, "; "));
  }
}

}  // namespace

struct NodeHost::State {
  State(const TopologyFile& file, const std::string& name, const SecretKey& key, std::unique_ptr<File> held)
      : lock(held ? std::move(held) : lock_folder(file, name)),
        topology_store(file, name, key, runtime().disk(), runtime()),
        loop(topology_store.key()),
        node(topology_store, loop, file.node_dir(name), {.wants_links = [this] { loop.wake(); }}) {}

  std::unique_ptr<File> lock;
  link::TopologyStore topology_store;
  link::EventLoop loop;
  Node node;
};

NodeHost::NodeHost(const TopologyFile& file, const std::string& name) : NodeHost(file, name, nullptr) {}

NodeHost::NodeHost(const TopologyFile& file, const std::string& name, std::unique_ptr<File> lock) {
  const NodeSpec& spec = file.topology.node(name);
  // A process that was killed may let go of the folder a moment before its port.
  const Instant patient_until = steady_now() + (lock ? kPatienceWithPort : std::chrono::seconds(0));
  state_ = std::make_unique<State>(file, spec.name, read_secret_key(file.keys_dir, name), std::move(lock));
  const auto local = file.local.find(name);
  if (local == file.local.end() || !local->second.listen) return;
  std::vector<Address> addresses = local->second.spare_listens;
  addresses.insert(addresses.begin(), *local->second.listen);
  listen_at_first(state_->loop, addresses, patient_until);
}

NodeHost::~NodeHost() = default;

void NodeHost::run() {
  state_->loop.run(state_->node.links(), [this] { return state_->node.links().dismissed(); });
  state_->node.links().shut_down();
}

void NodeHost::stop() { state_->loop.stop(); }

Node& NodeHost::node() { return state_->node; }

bool NodeHost::has_new_role() const { return state_->node.links().has_new_role(); }

std::unique_ptr<File> NodeHost::pass_lock_on() { return std::move(state_->lock); }

}  // namespace fanlog
