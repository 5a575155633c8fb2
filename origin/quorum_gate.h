#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <string>

#include "relay/node/node.h"
#include "support/runtime/clock.h"

namespace fanlog {

// Lets the source be told of a position only once as many nodes as `copies` asks for have synced it. Any thread may use
// it.
class QuorumGate {
 public:
  QuorumGate(const Node& node, std::string stream) : node_(node), stream_(std::move(stream)) {}

  // Whether other nodes than this one are needed at all.
  bool needs_others() const { return node_.copies(stream_).wanted > 1; }
  // This node has synced the frames before `next`, which reach the source's `position`. Returns the newest position
  // that has its copies; empty if none has.
  SourcePosition pass(FrameNumber next, const SourcePosition& position);
  // How long the oldest frame has waited for its copies; zero if none does.
  Instant::duration wait() const;
  // Whether `pass` would get further now.
  bool has_news() const;

  // Says whether the source's commits wait for the confirmations.
  void set_holds_commits(bool holds);
  // Sets the report's `copy_wait`, and its error if there is none and the wait is long.
  void describe(RoleReport& report) const;

 private:
  struct Mark {
    FrameNumber next = 0;
    SourcePosition position;
    Instant since;
  };

  const Node& node_;
  const std::string stream_;
  mutable std::mutex mutex_;
  std::deque<Mark> waiting_;
  FrameNumber newest_ = 0;
  SourcePosition copied_;
  bool holds_commits_ = false;
};

}  // namespace fanlog
