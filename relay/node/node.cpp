#include "relay/node/node.h"

#include "relay/net/event_loop.h"
#include "relay/node/folder_lock.h"
#include "relay/node/protocol.h"
#include "relay/node/topology_store.h"
#include "relay/queue/disk_queue.h"
#include "relay/queue/worker.h"
#include "support/error.h"
#include "support/text.h"
#include "topology/keys.h"

namespace fanlog {
namespace {

// Only the syncs of an origin and of its keepers are waited for. Elsewhere, rarer ones leave the disk to those.
constexpr std::chrono::milliseconds kLazySyncInterval{100};
constexpr std::chrono::seconds kPatienceWithPort{3};

// A queue with its threads. The live lane has its own, so that no load or deletion delays it.
class RunningQueue {
 public:
  RunningQueue(const FileSystem::Path& folder, bool is_origin, link::EventLoop& loop)
      : queue_(real_file_system(), folder,
               {.is_origin = is_origin,
                .wants_sync_live = [this] { syncer_.request(); },
                .wants_tidy = [this] { tidier_.request(); },
                .wants_links = [&loop] { loop.wake(); }}),
        syncer_([this] {
          queue_.sync_live();
          return queue_.syncs_at_once() ? std::chrono::milliseconds(0) : kLazySyncInterval;
        }),
        tidier_([this, is_origin] {
          queue_.tidy();
          return is_origin ? std::chrono::milliseconds(0) : kLazySyncInterval;
        }) {}

  DiskQueue& queue() { return queue_; }

 private:
  DiskQueue queue_;
  Worker syncer_;
  Worker tidier_;
};

std::unique_ptr<File> lock_folder(const TopologyFile& file, const std::string& name) {
  const FileSystem::Path folder = file.node_dir(name);
  if (std::unique_ptr<File> lock = try_lock_folder(folder)) return lock;
  throw Error("{} is already running: another process holds {}. Stop that one first, or wait for it with --standby",
              name, folder.native());
}

// A node with several addresses is at the first that its host has.
void listen_at_first(link::EventLoop& loop, const std::vector<Address>& addresses, Instant patient_until) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    std::vector<std::string> failures;
    for (const Address& address : addresses) {
      try {
        return loop.listen(address);
      } catch (const Error& failure) {
        failures.emplace_back(failure.what());
      }
    }
    if (real_clock().now() >= patient_until) throw Error("{}", join(failures, "; "));
  }
}

}  // namespace

struct Node::State {
  State(const TopologyFile& file, const std::string& name, const SecretKey& key, std::unique_ptr<File> held)
      : lock(held ? std::move(held) : lock_folder(file, name)),
        streams_folder(file.node_dir(name) / "streams"),
        topology_store(file, name, key, real_file_system(), real_clock()),
        loop(topology_store.key()),
        protocol(topology_store, loop, real_clock(),
                 [this](const std::string& stream) -> DiskQueue& { return open(stream); }) {}

  DiskQueue& open(const std::string& stream) {
    const bool is_origin = topology_store.topology().node(topology_store.name()).role == Role::Origin;
    queues.push_back(std::make_unique<RunningQueue>(streams_folder / stream, is_origin, loop));
    return queues.back()->queue();
  }

  std::unique_ptr<File> lock;
  FileSystem::Path streams_folder;
  link::TopologyStore topology_store;
  link::EventLoop loop;
  std::vector<std::unique_ptr<RunningQueue>> queues;
  link::Protocol protocol;
};

Node::Node(const TopologyFile& file, const std::string& name) : Node(file, name, nullptr) {}

Node::Node(const TopologyFile& file, const std::string& name, std::unique_ptr<File> lock) {
  const NodeSpec& spec = file.topology.node(name);
  // A process that was killed may let go of the folder a moment before its port.
  const Instant patient_until = real_clock().now() + (lock ? kPatienceWithPort : std::chrono::seconds(0));
  state_ = std::make_unique<State>(file, spec.name, read_secret_key(file.keys_dir, name), std::move(lock));
  const auto local = file.local.find(name);
  if (local == file.local.end() || !local->second.listen) return;
  std::vector<Address> addresses = local->second.spare_listens;
  addresses.insert(addresses.begin(), *local->second.listen);
  listen_at_first(state_->loop, addresses, patient_until);
}

Node::~Node() = default;

void Node::run() {
  state_->loop.run(state_->protocol, [this] { return state_->protocol.dismissed(); });
  state_->protocol.shut_down();
}

void Node::stop() { state_->loop.stop(); }

StreamQueue& Node::queue(const std::string& stream) { return state_->protocol.stream(stream).queue(); }

std::shared_ptr<const ActiveTopology> Node::active_topology() const { return state_->topology_store.active_topology(); }

CopyCount Node::copies(const std::string& stream) const { return state_->protocol.stream(stream).copies(); }

SecretKey Node::key() const { return state_->topology_store.key(); }

void Node::publish(const std::string& stream, RoleReport report, bool urgent) {
  if (state_->protocol.stream(stream).board().publish(std::move(report), urgent)) state_->loop.wake();
}

std::vector<NodeReport> Node::reports(const std::string& stream) const {
  return state_->protocol.stream(stream).board().reports();
}

bool Node::has_new_role() const { return state_->protocol.has_new_role(); }

std::unique_ptr<File> Node::pass_lock_on() { return std::move(state_->lock); }

void Node::leave_checkpoint_copy(const std::string& stream, FrameNumber frame, std::string_view bytes) {
  state_->protocol.stream(stream).origin_recovery().keep({frame, key().encrypt(bytes)});
}

RecoveryProgress Node::recover(const std::string& stream, const SourcePosition& needed) {
  RecoveryProgress recovery = state_->protocol.stream(stream).origin_recovery().recover(needed);
  if (recovery.is_done) recovery.checkpoint_copy = key().decrypt(recovery.checkpoint_copy).value_or("");
  return recovery;
}

void Node::end_recovery(const std::string& stream) { state_->protocol.stream(stream).origin_recovery().end(); }

void Node::on_request(std::function<ControlReply(const ControlRequest&)> handler) {
  state_->protocol.on_request(std::move(handler));
}

}  // namespace fanlog
