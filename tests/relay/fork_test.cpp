// Two origins at once, on the simulator's network.
#include <catch2/catch.hpp>
#include <random>

#include "scheme/frames/epoch.h"
#include "scheme/handover_state.h"
#include "tests/relay/simulation.h"
#include "topology/document.h"
#include "topology/keys.h"
#include "topology/promotion.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;

FrameMaker fork_after(const Frame& last, const std::string& origin, Epoch epoch) {
  FrameHeader next = header_after(last);
  next.epoch = epoch;
  next.epoch_first = next.number;
  return FrameMaker(Cluster::key(origin), next);
}

// The site of hq has the relay west and the sink shop. The other has the relay east and the sink heir. The sink both
// takes from either relay.
class TwoOrigins : public Simulation {
 public:
  explicit TwoOrigins(unsigned seed) : random_(seed) {
    latency = [this] { return std::chrono::milliseconds(random_() % 150); };
    add("west", Role::Relay, {"hq"});
    add("east", Role::Relay, {"hq"});
    add("shop", Role::Sink, {"west"});
    add("heir", Role::Sink, {"east"});
    add("both", Role::Sink, {"west", "east"});
    start_all();
  }

  void part_sites(bool parted) {
    for (const char* one : {"hq", "west", "shop"}) {
      for (const char* other : {"east", "heir"}) cut(one, other, parted);
    }
    cut("both", joins_west_ ? "east" : "west", parted);
    cut("both", joins_west_ ? "heir" : "hq", parted);
  }

  void promote_successor() {
    Topology wanted = file.topology;
    wanted.nodes.at("heir").role = Role::Origin;
    wanted.nodes.at("hq").role = Role::Sink;
    for (const auto& [name, parents] : std::map<std::string, std::vector<std::string>>{
             {"heir", {}}, {"east", {"heir"}}, {"hq", {"east"}}, {"west", {"heir"}}}) {
      wanted.nodes.at(name).parents["hq"] = parents;
    }
    const Epoch epoch = epoch_after_promotion(7);
    Topology running = file.topology;
    running.version = 1;
    const std::string document = sign_topology(promoted_version(running, wanted, "heir", epoch, true), key(kOperator));
    ask("heir", {.kind = ControlRequest::Kind::Activate, .document = document});
    Cluster::start("heir");
    heir_.emplace(fork_after(queue("heir").newest(kLiveLane).value(), "heir", epoch));
    fork_ = heir_->count();
  }

  // Whoever takes itself for the origin writes.
  void run(int steps, bool writing = true) {
    for (int step = 0; step < steps; ++step) {
      if (protocol("hq").has_new_role()) {
        Cluster::start("hq");
        is_deposed_ = true;
      }
      if (writing && !is_deposed_) write("hq", live, old_branch_);
      if (writing && heir_) write("heir", *heir_, new_branch_);
      run_for(100ms);
      for (const std::string& name : running()) watch(name);
    }
  }

  bool has_new_branch(const std::string& name) {
    return queue(name).newest(kLiveLane).value().hash() == new_branch_.rbegin()->second;
  }

  bool joins_west() const { return joins_west_; }
  int some_steps() { return 5 + static_cast<int>(random_() % 20); }

  // The nodes that have held a frame of the old origin's beyond the fork, and those that have said so.
  std::set<std::string> losers;
  std::set<std::string> confessors;

 private:
  using Branch = std::map<FrameNumber, Hash>;

  void write(const std::string& origin, FrameMaker& maker, Branch& branch) {
    const Frame frame = maker.next();
    queue(origin).append(frame);
    branch[frame.header().number] = frame.hash();
  }

  void watch(const std::string& name) {
    if (report(name).role.error.find("followed the losing branch") != std::string::npos) confessors.insert(name);
    const std::optional<LaneState> lane = queue(name).state(kLiveLane);
    if (!lane || !heir_) return;
    std::set<bool> is_old;
    const std::unique_ptr<LaneReader> reader = queue(name).read(kLiveLane, std::max(lane->first, fork_));
    while (const std::optional<Frame> frame = reader->next()) {
      const auto old = old_branch_.find(frame->header().number);
      is_old.insert(old != old_branch_.end() && old->second == frame->hash());
    }
    if (is_old.size() > 1) FAIL(name << " holds frames of both branches");
    if (is_old.contains(true)) losers.insert(name);
  }

  std::mt19937 random_;
  bool joins_west_ = random_() % 2 == 0;
  bool is_deposed_ = false;
  std::optional<FrameMaker> heir_;
  FrameNumber fork_ = 0;
  Branch old_branch_;
  Branch new_branch_;
};

TEST_CASE("of two origins at once, no node takes both branches, and the losers say so", "[fork]") {
  const unsigned seed = GENERATE(range(1U, 7U));
  CAPTURE(seed);
  TwoOrigins sim(seed);
  sim.run(10 + sim.some_steps());
  sim.run(10, false);
  sim.part_sites(true);
  sim.run(sim.some_steps());
  sim.promote_successor();
  sim.run(sim.some_steps());
  sim.part_sites(false);
  sim.run(20);
  // A relay waits up to 15 s for its children before it starts over.
  sim.run(250, false);

  std::set<std::string> losers{"hq", "west", "shop"};
  if (sim.joins_west()) losers.insert("both");
  CHECK(sim.losers == losers);
  CHECK(sim.confessors == losers);
  CHECK(sim.has_new_branch("east"));
  CHECK(sim.has_new_branch("west"));
  CHECK(sim.has_new_branch("both") != sim.joins_west());
}

TEST_CASE_METHOD(Simulation, "an origin gets its tail back, and its old instance is fenced", "[fork]") {
  add("near", Role::Relay, {"hq"});
  add("late", Role::Sink, {"hq"});
  start_all();
  append(3);
  protocol("hq").stream("hq").origin_recovery().keep({3, "scheme"});
  run_for(2s);
  inject("late", "hq", link::Progress{.epoch = epoch_after_recovery(7), .lanes = {{kLiveLane, 3}}});
  run_for(1s);
  CHECK_FALSE(queue("hq").signals().fence());
  stop("late");
  append(3);
  run_for(1s);
  stop("hq");
  disk("hq").rename("/streams/hq", "/streams/old");

  start("hq");
  start("late");
  link::OriginRecovery& origin_recovery = protocol("hq").stream("hq").origin_recovery();
  origin_recovery.recover({});
  run_for(3s);
  CHECK(origin_recovery.recover({}).is_done);
  CHECK(origin_recovery.recover({}).checkpoint_copy == "scheme");
  REQUIRE(live.is_held_by(queue("hq"), 3));
  FrameMaker forked = fork_after(queue("hq").newest(kLiveLane).value(), "hq", epoch_after_recovery(7));
  queue("hq").append(forked.next());
  origin_recovery.end();
  run_for(1s);
  CHECK(forked.is_held_by(queue("late"), 6));

  stop("hq");
  disk("hq").remove("/streams/hq");
  disk("hq").rename("/streams/old", "/streams/hq");
  start("hq");
  append(3);
  run_for(5s);
  CHECK_THAT(report("hq").role.error, Contains("is fenced"));
  CHECK(queue("hq").signals().fence());
  CHECK(queue("hq").signals().gap().empty());
  for (const char* child : {"near", "late"}) {
    CHECK(forked.is_held_by(queue(child), 6));
    CHECK(queue(child).signals().gap().empty());
    stop(child);
  }
  start("hq");
  run_for(1s);
  CHECK_THAT(report("hq").role.error, Contains("is fenced"));
}

}  // namespace
}  // namespace fanlog::test
