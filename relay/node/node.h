#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "relay/control/control.h"
#include "relay/control/report.h"
#include "relay/queue/queue_options.h"
#include "relay/queue/stream_queue.h"
#include "relay/transfer/recovery_progress.h"
#include "topology/file.h"

namespace fanlog {

namespace link {
class Network;
class Protocol;
class TopologyStore;
}  // namespace link

class ProposalSpool;
struct FreshnessProof;

struct ActiveTopology {
  Topology topology;
  // The signed form of `topology`. Empty while the node goes by its file.
  std::string document;
  // Whether this sink's pause in `topology` differs from the document's, because the sink has seen a later order to
  // pause or resume.
  bool has_own_pause = false;
};

// How far an origin's live lane is on as many nodes as its `copies` asks for.
struct CopyCount {
  uint32_t wanted = 1;
  // All frames before this one have enough copies. The `activity` of the queue's signals changes with it.
  FrameNumber copied = 0;
  // The keepers that lack that frame.
  std::vector<std::string> behind;
};

// What every node is: its queues with their threads, its side of the link protocol, and the topology in force. It has
// no socket: a NodeHost or the simulator drives `links`. Capture or apply runs beside that on other threads, and may
// call everything else.
class Node {
 public:
  // Recovers the queues in `folder`, or throws an Error with the remedy. The references must outlive it. Of the
  // options, the sizes and `wants_links` are used; that hook must have `advance` of the links called soon.
  Node(link::TopologyStore& topology_store, link::Network& network, const std::filesystem::path& folder,
       QueueOptions queue_options);
  ~Node();

  // Only one thread may use it.
  link::Protocol& links() const;

  StreamQueue& queue(const std::string& stream);
  // The proposals that pass through this node. A role uses OutgoingProposals or IncomingProposals instead.
  ProposalSpool& proposals(const std::string& stream);
  std::shared_ptr<const ActiveTopology> active_topology() const;
  CopyCount copies(const std::string& stream) const;
  // The newest format that this node and all beneath it are known to read. It may change at any time.
  FrameFormat frame_format(const std::string& stream) const;
  // An origin calls this as it takes up the live lane. It says whether a node that has not been heard from may be an
  // old one with a position there, and so must hold the format back.
  void await_unheard_nodes(const std::string& stream, bool may_hold_position);
  // The key that the active topology names for this node.
  SecretKey key() const;

  // Replaces the role's report. It goes up the tree within a second, or at once if `urgent`.
  void publish(const std::string& stream, RoleReport report, bool urgent);
  // An origin gives its proofs of freshness here, and says when capture gets on without writing a frame.
  void prove(const std::string& stream, const FreshnessProof& proof);
  void note_progress(const std::string& stream);
  // This node's report and those of the nodes beneath it.
  std::vector<NodeReport> reports(const std::string& stream) const;

  // Has an origin's children keep `bytes`, which describe the stream before `frame`. Only this node can decrypt them.
  void leave_checkpoint_copy(const std::string& stream, FrameNumber frame, std::string_view bytes);
  // Fetches the live lane of an origin with an empty queue back. Call it until it is done, and `end_recovery` once
  // the lane has forked. `needed` is the source position up to which the source has forgotten its log.
  RecoveryProgress recover(const std::string& stream, const SourcePosition& needed);
  void end_recovery(const std::string& stream);

  // Answers the operator's requests that need the role. Set it before the links run. It is called on their thread, and
  // must not block.
  void on_request(std::function<ControlReply(const ControlRequest&)> handler);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog
