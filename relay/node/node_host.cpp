#include "relay/node/node_host.h"

#include "relay/net/event_loop.h"
#include "relay/node/folder_lock.h"
#include "relay/node/listening.h"
#include "relay/node/protocol.h"
#include "relay/node/topology_store.h"
#include "support/error.h"
#include "support/runtime/pacing.h"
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
  std::optional<Listening> listening;
};

NodeHost::NodeHost(const TopologyFile& file, const std::string& name) : NodeHost(file, name, nullptr) {}

NodeHost::NodeHost(const TopologyFile& file, const std::string& name, std::unique_ptr<File> lock) {
  const NodeSpec& spec = file.topology.node(name);
  // A process that was killed may let go of the folder a moment before its port.
  const Instant patient_until = steady_now() + (lock ? kPatienceWithPort : std::chrono::seconds(0));
  state_ = std::make_unique<State>(file, spec.name, read_secret_key(file.keys_dir, name), std::move(lock));
  state_->listening.emplace(file, state_->topology_store, state_->loop, patient_until);
}

NodeHost::~NodeHost() = default;

void NodeHost::run() {
  link::Protocol& links = state_->node.links();
  state_->loop.run(links, [&] {
    if (!links.dismissed()) state_->listening->advance(links);
    return links.dismissed();
  });
  links.shut_down();
}

void NodeHost::stop() { state_->loop.stop(); }

Node& NodeHost::node() { return state_->node; }

bool NodeHost::has_new_role() const { return state_->node.links().has_new_role(); }

std::unique_ptr<File> NodeHost::pass_lock_on() { return std::move(state_->lock); }

}  // namespace fanlog
