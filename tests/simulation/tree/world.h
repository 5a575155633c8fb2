#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "tests/simulation/fakes/cluster.h"
#include "tests/simulation/frames/frame_sink.h"

namespace fanlog::test {

// A cluster whose nodes run their roles at random moments, and are started again when they die. It checks what must
// hold at all times, and tells the trace of a violation.
class World {
 public:
  struct Node {
    std::optional<FrameSink> target;
    // Present and former ones.
    std::set<std::string> parents;
    // It does nothing, and is not started, before this.
    Instant paused_until;
    Instant syncs_at;
    Instant tidies_at;
    // The live frames before this one survive a crash, by the queue's word.
    FrameNumber synced = 0;
    // Its disk has failed, so it may stop with an error.
    bool may_fail = false;
    bool has_lost_power = false;
    // It, or a node above it, may have lost frames for good.
    bool may_have_gaps = false;
  };

  // The cluster's file has all nodes, and none is started.
  World(Cluster& cluster, Dice& dice, Trace& trace);

  // Lets some time pass, and gives each node a turn.
  void step();
  // Ends the node's process, and with `power` empties its disk's cache.
  void crash(const std::string& name, bool power);
  // Says that the node and those beneath it may have gaps from now on.
  void allow_gaps(const std::string& name);
  // Replaces the node's queue with nothing.
  void wipe(const std::string& name);
  // Has the origin, if it runs, activate new parents for the node.
  void move(const std::string& name, const std::vector<std::string>& parents);
  // Empty once every node has every frame, and has deleted those that nobody needs.
  std::string unsettled();

  std::map<std::string, Node> nodes;
  FrameSource source;
  // Whether the source goes on writing, and how long a node may take to be started again or to sync.
  bool writing = true;
  std::chrono::milliseconds downtime{1};
  std::chrono::milliseconds sync_delay{1};
  std::map<std::string, uint64_t> counts;

 private:
  // Runs the node's code, which may crash or fail.
  void act_as(const std::string& name, const std::function<void()>& action);
  void take_turn(const std::string& name, Node& node);
  void note_first_frame(const std::string& name, const Node& node);
  void start(const std::string& name, Node& node);
  void play_role(const std::string& name, Node& node);
  void sync(const std::string& name, Node& node);
  void on_error(const std::string& name, Node& node, const std::string& error);
  void on_send(const std::string& from, const link::Message& message);
  void on_log(const std::string& name, std::string_view line);
  bool may_give_up_lanes(const Node& node) const;
  // The node and all that are or were beneath it.
  std::set<std::string> beneath(const std::string& name) const;
  std::string unsettled(const std::string& name, const Node& node);

  Cluster& cluster_;
  Dice& dice_;
  Trace& trace_;
};

}  // namespace fanlog::test
