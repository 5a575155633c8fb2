#include "tests/simulation/tree/run.h"

#include <algorithm>

#include "support/text/text.h"
#include "tests/simulation/base/seams.h"
#include "tests/simulation/tree/hardships.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

class Run {
 public:
  Run(uint32_t seed, const Scenario& scenario)
      : scenario_(scenario), dice_{std::mt19937(seed)}, hardships_(seed, world_) {
    seed_libsodium(seed);
    make_tree();
    choose_pace();
    hardships_.shrink_disks();
    hardships_.plan_links(scenario.time_of_faults, scenario.slowness_of_links);
    world_.workload = scenario.make_workload(world_);
    if (!scenario.skips_sync) return;
    for (const std::string& name : names_) cluster_.disk(name).skips_sync = scenario.skips_sync;
  }

  RunResult play() {
    inject_faults();
    settle();
    return {trace_.violation(), trace_.text(), trace_.digest(), trace_.counts()};
  }

 private:
  void make_tree() {
    const unsigned relays = dice_.below(scenario_.most_relays + 1);
    const unsigned sinks = 1 + dice_.below(scenario_.most_sinks);
    for (unsigned i = 0; i < relays + sinks; ++i) {
      const std::string name = i < relays ? fmt::format("relay{}", i) : fmt::format("sink{}", i - relays);
      world_.add(name, i < relays ? Role::Relay : Role::Sink, world_.choose_parents(names_.size()));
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

  void choose_pace() {
    cluster_.options.segment_bytes = 500 + dice_.below(8000);
    cluster_.options.cache_bytes = dice_.one_in(2) ? 0 : dice_.below(20'000);
    cluster_.options.zeros_ahead = dice_.one_in(3) ? 0 : dice_.below(2000);
    world_.downtime = dice_.up_to(6s);
    world_.sync_delay = dice_.up_to(800ms);
    cluster_.latency = [this, usual = dice_.up_to(150ms)] { return dice_.up_to(dice_.one_in(200) ? 3s : usual); };
  }

  // Each run has only some kinds of fault, so that no kind always hides another.
  std::vector<Fault> choose_faults() {
    const auto bind = [this](void (Run::*inject)(const std::string&)) { return std::bind_front(inject, this); };
    std::vector<Fault> kinds{{"kill", bind(&Run::kill)},
                             {"crash ahead", bind(&Run::crash_soon)},
                             {"blackout", bind(&Run::black_out)},
                             {"freeze", bind(&Run::freeze)},
                             {"reset", bind(&Run::reset)},
                             {"cut link", bind(&Run::cut)},
                             {"partition", bind(&Run::partition)},
                             {"full disk", bind(&Run::fill_disk)},
                             {"failed sync", bind(&Run::fail_syncs)},
                             {"move", bind(&Run::move)},
                             {"lost disk", bind(&Run::lose_disk), true},
                             {"damage", bind(&Run::damage), true}};
    for (Fault& fault : world_.workload->faults()) kinds.push_back(std::move(fault));
    std::vector<Fault> faults{{"power cut", bind(&Run::cut_power)}};
    for (const Fault& fault : kinds) {
      if (dice_.one_in(fault.lossy ? 8 : 2)) faults.push_back(fault);
    }
    return faults;
  }

  void inject_faults() {
    const std::vector<Fault> faults = choose_faults();
    const unsigned calm = (3 + dice_.below(20)) * scenario_.calm;
    for (const Instant end = cluster_.now() + scenario_.time_of_faults;
         cluster_.now() < end && trace_.violation().empty();) {
      hardships_.shape_links(cluster_.now());
      world_.step();
      mend(cluster_.now());
      if (!dice_.one_in(calm)) continue;
      const Fault& fault = dice_.pick(faults);
      const std::string name = dice_.pick(names_);
      world_.turn_to(name);
      trace_.note(std::string("FAULT: ") + fault.name);
      trace_.count(fault.name);
      fault.inject(name);
    }
  }

  void settle() {
    trace_.turn_to("");
    trace_.note("THE FAULTS END");
    mend(Instant::max());
    for (const std::string& name : names_) cluster_.disk(name).changes_until_crash = UINT64_MAX;
    world_.has_faults = false;
    std::string unsettled = "nothing ran";
    hardships_.shape_links(Instant::max());
    // The bytes are counted now, so that work which is done over and over earns no more time.
    const uint64_t bytes = world_.bytes_from_origin + world_.workload->bytes_to_come();
    const std::chrono::seconds allowed = scenario_.time_to_settle + hardships_.time_for(bytes);
    for (const Instant start = cluster_.now(); cluster_.now() < start + allowed && trace_.violation().empty();) {
      world_.step();
      unsettled = world_.unsettled();
      if (!unsettled.empty()) continue;
      if (cluster_.now() > start + allowed / 2) trace_.count("convergence in the later half of its time");
      return;
    }
    world_.note_queues();
    trace_.turn_to("");
    trace_.expect(false, "no convergence in the {} s that {} bytes are allowed: {}", allowed.count(), bytes, unsettled);
  }

  void for_a_while(std::function<void()> remedy) {
    remedies_.emplace(cluster_.now() + dice_.up_to(dice_.one_in(2) ? 1s : 7s), std::move(remedy));
  }

  void mend(Instant until) {
    while (!remedies_.empty() && remedies_.begin()->first <= until) remedies_.extract(remedies_.begin()).mapped()();
  }

  // Picks a parent of the node, or for the origin a child.
  const std::string& peer_of(const std::string& name) {
    const std::vector<std::string>& parents = cluster_.file.topology.node(name).parents.at(kOrigin);
    return parents.empty() ? names_[1] : dice_.pick(parents);
  }

  void kill(const std::string& name) { world_.crash(name, false); }
  void cut_power(const std::string& name) { world_.crash(name, true); }
  void crash_soon(const std::string& name) { cluster_.disk(name).changes_until_crash = 1 + dice_.below(12); }
  void freeze(const std::string& name) { world_.members.at(name).paused_until = cluster_.now() + dice_.up_to(7s); }
  void reset(const std::string& name) { cluster_.reset(name, peer_of(name)); }

  // A topology remembers only a few former parents.
  void move(const std::string& name) {
    const auto index = static_cast<size_t>(std::find(names_.begin(), names_.end(), name) - names_.begin());
    if (index == 0 || ++moves_ > 2) return;
    const std::vector<std::string> parents = world_.choose_parents(index);
    trace_.note("moves to " + join(parents, ", "));
    world_.move(name, parents);
  }

  void black_out(const std::string& name) {
    for (const std::string& beneath : cluster_.file.topology.subtree(name, kOrigin)) {
      cut_power(beneath);
    }
  }

  void cut(const std::string& name) {
    const std::string peer = peer_of(name);
    cluster_.cut(name, peer, true);
    for_a_while([this, name, peer] { cluster_.cut(name, peer, false); });
  }

  // Stalls the messages between the node and some others, each way on its own.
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
    const uint64_t own_size = world_.members.at(name).disk_bytes;
    disk.capacity = std::min(own_size, disk.used_bytes() + dice_.below(3000));
    for_a_while([&disk, own_size] { disk.capacity = own_size; });
  }

  void fail_syncs(const std::string& name) {
    MemoryDisk& disk = cluster_.disk(name);
    disk.syncs_fail = world_.members.at(name).may_fail = true;
    for_a_while([&disk] { disk.syncs_fail = false; });
  }

  // The origin's media are spared: it has nobody to fetch from.
  void lose_disk(const std::string& name) {
    if (name != kOrigin) world_.wipe(name);
  }

  void damage(const std::string& name) {
    MemoryDisk& disk = cluster_.disk(name);
    std::vector<FileSystem::Path> files = disk.files();
    std::erase_if(files, [](const FileSystem::Path& path) { return !path.native().starts_with("/streams"); });
    if (name == kOrigin || files.empty()) return;
    const FileSystem::Path& path = dice_.pick(files);
    MemoryDisk::Contents& file = disk.contents(path);
    world_.allow_gaps(name);
    if (file.now.empty() || dice_.one_in(3)) {
      trace_.note("deletes " + path.native());
      return disk.destroy(path);
    }
    const size_t at = dice_.below(file.now.size());
    trace_.note(fmt::format("flips byte {} of {}", at, path.native()));
    file.now[at] ^= 1;
    if (at < file.stored.size()) file.stored[at] ^= 1;
  }

  const Scenario& scenario_;
  Dice dice_;
  Cluster cluster_;
  Trace trace_{cluster_};
  unsigned moves_ = 0;
  World world_{cluster_, dice_, trace_};
  Hardships hardships_;
  const std::vector<std::string>& names_ = world_.names;
  std::multimap<Instant, std::function<void()>> remedies_;
};

}  // namespace

RunResult simulate(uint32_t seed, const Scenario& scenario) { return Run(seed, scenario).play(); }

}  // namespace fanlog::test
