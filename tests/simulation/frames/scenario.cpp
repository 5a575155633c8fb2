#include "tests/simulation/frames/scenario.h"

#include "tests/simulation/frames/frame_sink.h"
#include "tests/simulation/tree/world.h"

namespace fanlog::test {
namespace {

// Its nodes have no threads, so it also syncs and tidies their queues, at random moments.
class FrameWorkload final : public Workload {
 public:
  explicit FrameWorkload(World& world)
      : world_(world),
        cluster_(world.cluster),
        dice_(world.dice),
        source_(Cluster::key(kOrigin), cluster_.file.topology.sinks_beneath(kOrigin, kOrigin), dice_, world.trace,
                world.has_small_disks) {
    for (const std::string& name : cluster_.file.topology.sinks_of(kOrigin)) {
      sinks_.try_emplace(name, sink_id(name), source_, world.trace);
    }
  }

  void start(const std::string& name) override {
    if (name == kOrigin) source_.resume(cluster_.queue(name));
    if (FrameSink* sink = find_sink(name)) sink->resume(cluster_.queue(name));
  }

  void stop(const std::string& name) override {
    if (FrameSink* sink = find_sink(name)) sink->suspend();
  }

  void begin_turn(const std::string& name) override {
    DiskQueue& queue = cluster_.queue(name);
    if (FrameSink* sink = find_sink(name)) sink->apply(queue, world_.has_faults ? dice_.below(4) : 50);
    if (name != kOrigin) return;
    if (!world_.has_faults && source_.head() > 0) {
      source_.end_side_lanes(queue);
    } else if (dice_.one_in(6)) {
      for (unsigned left = 1 + dice_.below(5); left > 0; --left) source_.write(queue);
    }
  }

  void end_turn(const std::string& name) override {
    DiskQueue& queue = cluster_.queue(name);
    MemoryDisk& disk = cluster_.disk(name);
    if (is_due(syncs_at_[name])) {
      if (name == kOrigin && world_.has_faults && dice_.one_in(4)) disk.during_sync = [&] { source_.write(queue); };
      queue.sync_live();
      disk.during_sync = nullptr;
    }
    if (is_due(tidies_at_[name])) queue.tidy();
    queue.throw_if_failed();
    if (name == kOrigin) source_.note_synced(queue);
  }

  void on_sent_by_origin(const Frame& frame) override { source_.note_sent(frame); }

  void allow_loss_of(const std::string& name, LaneId lane) override {
    if (FrameSink* sink = find_sink(name)) sink->allow_loss_of(lane);
  }

  uint64_t bytes_to_come() override {
    uint64_t written = 0;
    for (const auto& [id, lane] : source_.lanes()) {
      for (const Frame& frame : lane.frames) written += frame.bytes().size();
    }
    return written - std::min(written, world_.bytes_from_origin);
  }

  std::string unsettled() override {
    for (const auto& entry : sinks_) {
      if (const std::string lack = find_sink(entry.first)->lacks(); !lack.empty())
        return entry.first + " lacks " + lack;
    }
    return {};
  }

 private:
  // It also tells the sink of what the world has allowed meanwhile.
  FrameSink* find_sink(const std::string& name) {
    const auto found = sinks_.find(name);
    if (found == sinks_.end()) return nullptr;
    if (world_.members.at(name).may_have_gaps) found->second.allow_gaps();
    return &found->second;
  }

  bool is_due(Instant& time) {
    if (cluster_.now() < time) return false;
    time = cluster_.now() + dice_.up_to(world_.sync_delay);
    return true;
  }

  World& world_;
  Cluster& cluster_;
  Dice& dice_;
  FrameSource source_;
  std::map<std::string, FrameSink> sinks_;
  std::map<std::string, Instant> syncs_at_;
  std::map<std::string, Instant> tidies_at_;
};

}  // namespace

Scenario frames_scenario() {
  return {.make_workload = [](World& world) { return std::make_unique<FrameWorkload>(world); },
          .most_relays = 3,
          .most_sinks = 4,
          .time_of_faults = std::chrono::seconds(12),
          .time_to_settle = std::chrono::seconds(60)};
}

}  // namespace fanlog::test
