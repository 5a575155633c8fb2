#include "tests/simulation/tree/run.h"

#include <algorithm>

#include "support/text.h"
#include "tests/simulation/tree/world.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeOfFaults = 12s;
constexpr auto kTimeToSettle = 60s;

class Run {
 public:
  Run(uint32_t seed, const PathTest& skips_sync) : dice_{std::mt19937(seed)} {
    make_tree();
    world_.emplace(cluster_, dice_, trace_);
    choose_pace();
    if (!skips_sync) return;
    for (const std::string& name : names_) cluster_.disk(name).skips_sync = skips_sync;
  }

  Outcome play() {
    inject_faults();
    settle();
    for (const auto& [name, node] : world_->nodes) {
      if (node.target && node.target->gaps() > 0) ++world_->counts["sink with a gap"];
    }
    return {trace_.violation(), trace_.text(), trace_.digest(), world_->counts};
  }

 private:
  struct Fault {
    const char* name;
    void (Run::*inject)(const std::string& node);
    // It may destroy frames, which blunts the checks, so few runs have it.
    bool lossy = false;
  };

  void make_tree() {
    const unsigned relays = dice_.below(4);
    const unsigned sinks = 1 + dice_.below(4);
    for (unsigned i = 0; i < relays + sinks; ++i) {
      const std::string name = i < relays ? fmt::format("relay{}", i) : fmt::format("sink{}", i - relays);
      const std::vector<std::string> parents = choose_parents(names_.size());
      cluster_.add(name, i < relays ? Role::Relay : Role::Sink, parents);
      names_.push_back(name);
      trace_.note(name + " from " + join(parents, ", "));
    }
    if (dice_.one_in(4)) {
      const std::string& caller = dice_.pick(names_);
      cluster_.file.topology.nodes.at(caller).address.reset();
      trace_.note(caller + " has no address");
    }
    if (!dice_.one_in(3)) return;
    for (const std::string& name : names_) {
      if (dice_.one_in(2)) choose_policy(name, cluster_.file.topology.nodes.at(name).queue);
    }
  }

  void choose_policy(const std::string& name, QueuePolicy& policy) {
    policy.max_bytes = dice_.one_in(4) ? 0 : 10'000 + dice_.below(50'000);
    policy.blocks = dice_.one_in(2);
    policy.linear = dice_.one_in(3);
    if (policy.linear) policy.keep = std::chrono::seconds(1 + dice_.below(4));
    if (policy.linear && dice_.one_in(2)) policy.archive = "/archive";
    trace_.note(fmt::format("{} has max_queue {}, blocks {}, keep {} s, archive '{}'", name, policy.max_bytes,
                            policy.blocks, policy.keep.count(), policy.archive));
  }

  // Among the first `count` nodes, so that there is no cycle.
  std::vector<std::string> choose_parents(size_t count) {
    std::vector<std::string> parents{names_[dice_.one_in(2) ? count - 1 : dice_.below(count)]};
    const std::string& second = names_[dice_.below(count)];
    if (second != parents[0] && !dice_.one_in(3)) parents.push_back(second);
    return parents;
  }

  void choose_pace() {
    cluster_.options.segment_bytes = 500 + dice_.below(8000);
    cluster_.options.cache_bytes = dice_.one_in(2) ? 0 : dice_.below(20'000);
    cluster_.options.zeros_ahead = dice_.one_in(3) ? 0 : dice_.below(2000);
    world_->downtime = dice_.up_to(6s);
    world_->sync_delay = dice_.up_to(800ms);
    cluster_.latency = [this, usual = dice_.up_to(150ms)] { return dice_.up_to(dice_.one_in(200) ? 3s : usual); };
  }

  // Each run has only some kinds of fault, so that no kind always hides another.
  std::vector<Fault> choose_faults() {
    std::vector<Fault> faults{{"power cut", &Run::cut_power}};
    for (const Fault& fault : std::initializer_list<Fault>{{"kill", &Run::kill},
                                                           {"crash ahead", &Run::crash_soon},
                                                           {"blackout", &Run::black_out},
                                                           {"freeze", &Run::freeze},
                                                           {"reset", &Run::reset},
                                                           {"cut link", &Run::cut},
                                                           {"partition", &Run::partition},
                                                           {"full disk", &Run::fill_disk},
                                                           {"failed sync", &Run::fail_syncs},
                                                           {"move", &Run::move},
                                                           {"lost disk", &Run::lose_disk, true},
                                                           {"damage", &Run::damage, true}}) {
      if (dice_.one_in(fault.lossy ? 8 : 2)) faults.push_back(fault);
    }
    return faults;
  }

  void inject_faults() {
    const std::vector<Fault> faults = choose_faults();
    const unsigned calm = 3 + dice_.below(20);
    for (const Instant end = cluster_.now() + kTimeOfFaults; cluster_.now() < end && trace_.violation().empty();) {
      world_->step();
      mend(cluster_.now());
      if (!dice_.one_in(calm)) continue;
      const Fault& fault = dice_.pick(faults);
      const std::string& name = dice_.pick(names_);
      trace_.turn_to(name);
      trace_.note(std::string("FAULT: ") + fault.name);
      ++world_->counts[fault.name];
      (this->*fault.inject)(name);
    }
  }

  void settle() {
    trace_.turn_to("");
    trace_.note("THE FAULTS END");
    mend(Instant::max());
    for (const std::string& name : names_) cluster_.disk(name).changes_until_crash = UINT64_MAX;
    world_->writing = false;
    std::string unsettled = "nothing ran";
    for (const Instant end = cluster_.now() + kTimeToSettle; cluster_.now() < end && trace_.violation().empty();) {
      world_->step();
      unsettled = world_->unsettled();
      if (unsettled.empty()) return;
    }
    trace_.turn_to("");
    trace_.expect(false, "no convergence: {}", unsettled);
  }

  void for_a_while(std::function<void()> remedy) {
    remedies_.emplace(cluster_.now() + dice_.up_to(dice_.one_in(2) ? 1s : 7s), std::move(remedy));
  }

  void mend(Instant until) {
    while (!remedies_.empty() && remedies_.begin()->first <= until) remedies_.extract(remedies_.begin()).mapped()();
  }

  // A parent of the node, if it has one.
  const std::string& peer_of(const std::string& name) {
    const std::vector<std::string>& parents = cluster_.file.topology.node(name).parents.at("hq");
    return parents.empty() ? names_[1] : dice_.pick(parents);
  }

  void kill(const std::string& name) { world_->crash(name, false); }
  void cut_power(const std::string& name) { world_->crash(name, true); }
  void crash_soon(const std::string& name) { cluster_.disk(name).changes_until_crash = 1 + dice_.below(12); }
  void freeze(const std::string& name) { world_->nodes.at(name).paused_until = cluster_.now() + dice_.up_to(7s); }
  void reset(const std::string& name) { cluster_.reset(name, peer_of(name)); }

  // A topology remembers only a few former parents.
  void move(const std::string& name) {
    const auto index = static_cast<size_t>(std::find(names_.begin(), names_.end(), name) - names_.begin());
    if (index == 0 || ++moves_ > 2) return;
    const std::vector<std::string> parents = choose_parents(index);
    trace_.note("moves to " + join(parents, ", "));
    world_->move(name, parents);
  }

  void black_out(const std::string& name) {
    for (const std::string& beneath : cluster_.file.topology.subtree(name, "hq")) {
      trace_.turn_to(beneath);
      cut_power(beneath);
    }
  }

  void cut(const std::string& name) {
    const std::string peer = peer_of(name);
    cluster_.cut(name, peer, true);
    for_a_while([this, name, peer] { cluster_.cut(name, peer, false); });
  }

  // Between the node and some others, each way on its own.
  void partition(const std::string& name) {
    std::vector<std::pair<std::string, std::string>> ways;
    for (const std::string& other : names_) {
      if (!dice_.one_in(3)) ways.emplace_back(name, other);
      if (!dice_.one_in(3)) ways.emplace_back(other, name);
    }
    for (const auto& [from, to] : ways) cluster_.stall(from, to, true);
    for_a_while([this, ways] {
      for (const auto& [from, to] : ways) cluster_.stall(from, to, false);
    });
  }

  void fill_disk(const std::string& name) {
    MemoryDisk& disk = cluster_.disk(name);
    disk.capacity = disk.used_bytes() + dice_.below(3000);
    world_->nodes.at(name).may_fail = true;
    for_a_while([&disk] { disk.capacity = UINT64_MAX; });
  }

  void fail_syncs(const std::string& name) {
    MemoryDisk& disk = cluster_.disk(name);
    disk.syncs_fail = world_->nodes.at(name).may_fail = true;
    for_a_while([&disk] { disk.syncs_fail = false; });
  }

  // The origin's media are spared: it has nobody to fetch from.
  void lose_disk(const std::string& name) {
    if (name != "hq") world_->wipe(name);
  }

  void damage(const std::string& name) {
    MemoryDisk& disk = cluster_.disk(name);
    std::vector<FileSystem::Path> files = disk.files();
    std::erase_if(files, [](const FileSystem::Path& path) { return !path.native().starts_with("/streams"); });
    if (name == "hq" || files.empty()) return;
    const FileSystem::Path& path = dice_.pick(files);
    MemoryDisk::Contents& file = disk.contents(path);
    world_->allow_gaps(name);
    if (file.now.empty() || dice_.one_in(3)) {
      trace_.note("deletes " + path.native());
      return disk.destroy(path);
    }
    const size_t at = dice_.below(file.now.size());
    trace_.note(fmt::format("flips byte {} of {}", at, path.native()));
    file.now[at] ^= 1;
    if (at < file.stored.size()) file.stored[at] ^= 1;
  }

  Dice dice_;
  Cluster cluster_;
  Trace trace_{cluster_};
  std::vector<std::string> names_{"hq"};
  unsigned moves_ = 0;
  std::optional<World> world_;
  std::multimap<Instant, std::function<void()>> remedies_;
};

}  // namespace

Outcome simulate(uint32_t seed, const PathTest& skips_sync) { return Run(seed, skips_sync).play(); }

}  // namespace fanlog::test
