#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "tests/simulation/base/scheduler.h"
#include "tests/simulation/fakes/cluster.h"
#include "tests/simulation/tree/workload.h"

namespace fanlog::test {

// A cluster whose nodes take turns, and are started again when they die. It checks what the queue and the link promise
// under any workload, and tells the trace of a violation.
class World {
 public:
  struct Member {
    SimulatedProcess process;
    // Its former parents are among these.
    std::set<std::string> parents;
    // It does nothing, and is not started, before this.
    Instant paused_until;
    // The live frames before this one survive a crash, by the queue's word.
    FrameNumber synced = 0;
    // Its disk has failed, so it may stop with an error.
    bool may_fail = false;
    // Its disk's size, while nothing else fills it.
    uint64_t disk_bytes = UINT64_MAX;
    bool has_lost_power = false;
    // The node had no live frame when a delivery began. This outlives the process, which may end amid the delivery that
    // brings its first frame.
    bool was_empty = false;
    // It, or a node above it, may have lost frames for good.
    bool may_have_gaps = false;
  };

  // The cluster has only its origin so far. Set `workload` before the first step.
  World(Cluster& own_cluster, Dice& own_dice, Trace& own_trace);
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  // Adds a node to the topology's file. It starts with its first turn.
  void add(const std::string& name, Role role, const std::vector<std::string>& parents);
  // Picks one or two of the first `count` nodes, so that there is no cycle.
  std::vector<std::string> choose_parents(size_t count);

  // Lets some time pass, and gives each node a turn.
  void step();
  // What follows happens in this node's process.
  void turn_to(const std::string& name);
  // Ends the node's process, and with `power` empties its disk's cache.
  void crash(const std::string& name, bool power);
  // Says that the node and those beneath it may have gaps from now on.
  void allow_gaps(const std::string& name);
  // Replaces the node's queue with nothing.
  void wipe(const std::string& name);
  // Has the origin, if it runs, activate new parents for the node.
  void move(const std::string& name, const std::vector<std::string>& parents);
  // Activates the topology's file, in the origin's process. Returns false if its disk is too full for that.
  bool activate();
  // Tells the trace what each queue holds.
  void note_queues();
  // Empty once the workload is done, and every node has every frame and has deleted those that nobody needs.
  std::string unsettled();

  Cluster& cluster;
  Dice& dice;
  Trace& trace;
  Scheduler scheduler;
  // Each comes after its parents.
  std::vector<std::string> names;
  std::map<std::string, Member> members;
  std::unique_ptr<Workload> workload;
  // Workloads stop writing when the faults end.
  bool has_faults = true;
  // Some disks hold only a few dozen kilobytes. Workloads then keep frames small, and make some work larger than that.
  bool has_small_disks = false;
  // The size of all frames that the origin has sent, each counted once.
  uint64_t bytes_from_origin = 0;
  // How long a node may take to be started again, and to sync.
  std::chrono::milliseconds downtime{1};
  std::chrono::milliseconds sync_delay{1};

 private:
  void enrol(const std::string& name, const std::vector<std::string>& parents);
  // Runs the node's code, which may crash or fail.
  void act_as(const std::string& name, const std::function<void()>& action);
  void take_turn(const std::string& name, Member& node);
  void run_threads(const Member& node);
  void note_first_frame(const std::string& name, const Member& node);
  void start(const std::string& name, Member& node);
  void end_process(const std::string& name, Cluster::Exit exit);
  void on_error(const std::string& name, Member& node, const std::string& error);
  void on_send(const std::string& from, const link::Message& message);
  void on_log(const std::string& name, log::Level level, std::string_view line);
  bool may_give_up_lanes(const Member& node) const;
  // Returns the node and all that are or were beneath it.
  std::set<std::string> beneath(const std::string& name) const;
  std::string unsettled(const std::string& name, FrameNumber head);

  bool is_starting_workload_ = false;
  std::set<Hash> sent_by_origin_;
};

}  // namespace fanlog::test
