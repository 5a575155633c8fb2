#pragma once

#include <memory>
#include <string>

#include "relay/node/node.h"
#include "support/runtime/file_system.h"
#include "topology/file.h"

namespace fanlog {

// Runs a Node on this machine. It holds the lock on the node's folder, the key and the sockets.
// The links run on the thread that calls `run`, and capture or apply runs beside it.
class NodeHost {
 public:
  // Locks the node's folder, recovers its queues and binds its address. An origin that has no stored topology signs
  // its file's as version 1. Throws an Error with the remedy.
  NodeHost(const TopologyFile& file, const std::string& name);
  // A standby has the `lock` already, and passes it in. See relay/node/folder_lock.h.
  NodeHost(const TopologyFile& file, const std::string& name, std::unique_ptr<File> lock);
  ~NodeHost();

  Node& node();

  // Serves links until SIGTERM, SIGINT or `stop`. Throws an Error if the disk fails.
  void run();
  // Safe to call from any thread.
  void stop();
  // Whether `run` has returned because a promotion gave this node another role. A new NodeHost then plays that.
  bool has_new_role() const;
  // Gives up the folder's lock for that NodeHost. Call it when nothing uses this one any more.
  std::unique_ptr<File> pass_lock_on();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog
