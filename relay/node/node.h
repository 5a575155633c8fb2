#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "relay/control/control.h"
#include "relay/control/report.h"
#include "relay/queue/stream_queue.h"
#include "relay/transfer/recovery_progress.h"
#include "topology/file.h"

namespace fanlog {

class File;

struct ActiveTopology {
  Topology topology;
  // Empty while the file governs.
  std::string document;
  // Whether this sink's pause in `topology` is not the document's, as it knows of a later order.
  bool has_own_pause = false;
};

// How far an origin's live lane is on as many nodes as its `copies` asks for.
struct CopyCount {
  uint32_t wanted = 1;
  // All frames before this one are. The queue's `activity` changes with it.
  FrameNumber copied = 0;
  // The keepers that lack that frame.
  std::vector<std::string> behind;
};

// What every node is: its queues, its links to parents and children, and the topology that governs them. Capture or
// apply runs beside it on other threads, and may call anything but `run`.
class Node {
 public:
  // Locks the node's folder, recovers its queues and binds its address. An origin that has no stored topology signs
  // its file's as version 1. Throws an Error with the remedy.
  Node(const TopologyFile& file, const std::string& name);
  // The same for a standby, which has the `lock` already. See relay/node/folder_lock.h.
  Node(const TopologyFile& file, const std::string& name, std::unique_ptr<File> lock);
  ~Node();

  // Serves links until SIGTERM, SIGINT or `stop`. Throws an Error if the disk fails.
  void run();
  void stop();
  // Whether `run` has returned because a promotion gave this node another role. A new Node then plays that.
  bool has_new_role() const;
  // For that Node. Call it when nothing uses this one any more.
  std::unique_ptr<File> pass_lock_on();

  StreamQueue& queue(const std::string& stream);
  std::shared_ptr<const ActiveTopology> active_topology() const;
  CopyCount copies(const std::string& stream) const;
  // The key that the active topology names for this node.
  SecretKey key() const;

  // Replaces the role's report. It goes up the tree within a second, or at once if `urgent`.
  void publish(const std::string& stream, RoleReport report, bool urgent);
  // This node's report and those of the nodes beneath it.
  std::vector<NodeReport> reports(const std::string& stream) const;

  // An origin's: has its children keep `bytes`, which describe the stream before `frame`. They are sealed.
  void leave_checkpoint_copy(const std::string& stream, FrameNumber frame, std::string_view bytes);
  // For an origin with an empty queue: fetches the live lane back. Call it until it is done, and `end_recovery` once
  // the lane has forked. `needed` is the source position up to which the source has forgotten its log.
  RecoveryProgress recover(const std::string& stream, const SourcePosition& needed);
  void end_recovery(const std::string& stream);

  // Answers the requests that only an origin can. Set it before `run`; it is called on that thread and must not block.
  void on_request(std::function<ControlReply(const ControlRequest&)> handler);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog
