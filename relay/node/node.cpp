#include "relay/node/node.h"

#include "relay/node/protocol.h"
#include "relay/node/topology_store.h"
#include "relay/node/worker.h"
#include "relay/queue/disk_queue.h"

namespace fanlog {
namespace {

// The pause between syncs that nobody waits for. The source waits only for the syncs of an origin and of its keepers,
// the nodes that count towards `copies`, so those sync at once. Other nodes sync less often, so that they do not slow
// those syncs down where they share a disk.
constexpr std::chrono::milliseconds kLazySyncInterval{100};

// A queue with its two threads. The live lane is synced by a thread of its own, so that no load or deletion delays it.
class RunningQueue {
 public:
  RunningQueue(const FileSystem::Path& folder, const QueueOptions& options)
      : queue_(runtime().disk(), folder, with_hooks(options)),
        syncer_([this] {
          queue_.sync_live();
          return queue_.syncs_at_once() ? std::chrono::milliseconds(0) : kLazySyncInterval;
        }),
        tidier_([this, is_origin = options.is_origin] {
          queue_.tidy();
          return is_origin ? std::chrono::milliseconds(0) : kLazySyncInterval;
        }) {}

  DiskQueue& queue() { return queue_; }

 private:
  QueueOptions with_hooks(QueueOptions options) {
    options.wants_sync_live = [this] { syncer_.request(); };
    options.wants_tidy = [this] { tidier_.request(); };
    return options;
  }

  DiskQueue queue_;
  Worker syncer_;
  Worker tidier_;
};

}  // namespace

struct Node::State {
  State(link::TopologyStore& store, link::Network& network, const FileSystem::Path& folder, QueueOptions options)
      : topology_store(store),
        streams_folder(folder / "streams"),
        queue_options(std::move(options)),
        protocol(store, network, runtime(), [this](const std::string& stream) -> DiskQueue& { return open(stream); }) {}

  DiskQueue& open(const std::string& stream) {
    QueueOptions options = queue_options;
    options.is_origin = topology_store.topology().node(topology_store.name()).role == Role::Origin;
    return queues.emplace_back(std::make_unique<RunningQueue>(streams_folder / stream, options))->queue();
  }

  link::TopologyStore& topology_store;
  const FileSystem::Path streams_folder;
  const QueueOptions queue_options;
  std::vector<std::unique_ptr<RunningQueue>> queues;
  link::Protocol protocol;
};

Node::Node(link::TopologyStore& topology_store, link::Network& network, const std::filesystem::path& folder,
           QueueOptions queue_options)
    : state_(std::make_unique<State>(topology_store, network, folder, std::move(queue_options))) {}

Node::~Node() = default;

link::Protocol& Node::links() const { return state_->protocol; }

StreamQueue& Node::queue(const std::string& stream) { return links().stream(stream).queue(); }

ProposalSpool& Node::proposals(const std::string& stream) { return links().stream(stream).proposals(); }

std::shared_ptr<const ActiveTopology> Node::active_topology() const { return state_->topology_store.active_topology(); }

CopyCount Node::copies(const std::string& stream) const { return links().stream(stream).copies(); }

FrameFormat Node::frame_format(const std::string& stream) const {
  return links().stream(stream).board().common_format();
}

void Node::await_unheard_nodes(const std::string& stream, bool may_hold_position) {
  links().stream(stream).board().await_unheard(may_hold_position);
}

SecretKey Node::key() const { return state_->topology_store.key(); }

void Node::publish(const std::string& stream, RoleReport report, bool urgent) {
  if (links().stream(stream).board().publish(std::move(report), urgent)) state_->queue_options.wants_links();
}

void Node::prove(const std::string& stream, const FreshnessProof& proof) {
  links().stream(stream).board().freshness().add(proof);
}

void Node::note_progress(const std::string& stream) {
  links().stream(stream).board().freshness().note_intake(kLiveLane);
}

std::vector<NodeReport> Node::reports(const std::string& stream) const {
  return links().stream(stream).board().reports();
}

void Node::leave_checkpoint_copy(const std::string& stream, FrameNumber frame, std::string_view bytes) {
  links().stream(stream).origin_recovery().keep({frame, key().encrypt(bytes)});
}

RecoveryProgress Node::recover(const std::string& stream, const SourcePosition& needed) {
  RecoveryProgress recovery = links().stream(stream).origin_recovery().recover(needed);
  if (recovery.is_done) recovery.checkpoint_copy = key().decrypt(recovery.checkpoint_copy).value_or("");
  return recovery;
}

void Node::end_recovery(const std::string& stream) { links().stream(stream).origin_recovery().end(); }

void Node::on_request(std::function<ControlReply(const ControlRequest&)> handler) {
  links().on_request(std::move(handler));
}

}  // namespace fanlog
