#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "relay/node/node.h"
#include "relay/transfer/cursors.h"

namespace fanlog::link {

// Counts the copies of the live lane for an origin's `copies`. Keepers tell their parents of each sync at once, and
// learn from them which frames the rest of the tree still lacks. Only `count` is for other threads.
class Quorum {
 public:
  // `tell_parents` sends to those that answer. The references must outlive it.
  Quorum(std::string node, DiskQueue& queue, const Peers& peers, const Cursors& cursors,
         std::function<void(const Copies&)> tell_parents, Send send_down);

  void on_peers_changed();
  void on_parent_message(const std::string& parent, const Body& body);
  // The child must be in the peers.
  void on_child_message(const std::string& child, const Body& body);
  // Call it after messages and syncs.
  void advance();

  // Only an origin has a count.
  CopyCount count() const;
  // The first live frame that this node must keep as a copy, or until it is copied.
  FrameNumber needed_from() const;

 private:
  // Lists the copies that are of this node's own history, the furthest first.
  std::vector<Copy> rank() const;
  void recount();
  FrameNumber lacked_from() const;

  const std::string node_;
  DiskQueue& queue_;
  const Peers& peers_;
  const Cursors& cursors_;
  const std::function<void(const Copies&)> tell_parents_;
  const Send send_down_;

  std::map<std::string, Copy> beneath_;
  std::vector<Copy> told_;
  // Until a parent has said, everything is kept.
  FrameNumber kept_from_ = 0;

  mutable std::mutex mutex_;
  CopyCount count_;
};

}  // namespace fanlog::link
