#include "tests/simulation/tree/world.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

const std::string kOrigin = "hq";

}  // namespace

World::World(Cluster& cluster, Dice& dice, Trace& trace)
    : source(Cluster::key(kOrigin), cluster.file.topology.sinks_beneath(kOrigin, kOrigin), dice, trace),
      cluster_(cluster),
      dice_(dice),
      trace_(trace) {
  for (const auto& [name, spec] : cluster.file.topology.nodes) {
    Node& node = nodes[name];
    node.parents.insert(spec.parents.at(kOrigin).begin(), spec.parents.at(kOrigin).end());
    if (spec.role == Role::Sink) node.target.emplace(sink_id(name), source, trace);
  }
  trace.on_log = [this](std::string_view line) { on_log(trace_.node(), line); };
  cluster.on_send = [this](const std::string& from, const std::string& /*to*/, const link::Message& message) {
    on_send(from, message);
  };
}

void World::step() {
  cluster_.pass(dice_.up_to(writing ? 120ms : 250ms));
  for (auto& entry : nodes) {
    if (cluster_.now() < entry.second.paused_until || !trace_.violation().empty()) continue;
    act_as(entry.first, [&] { take_turn(entry.first, entry.second); });
  }
}

void World::act_as(const std::string& name, const std::function<void()>& action) {
  trace_.turn_to(name);
  try {
    action();
  } catch (const Crash&) {
    ++counts["crash amid a change"];
    crash(name, !dice_.one_in(3));
  } catch (const std::exception& error) {
    on_error(name, nodes.at(name), error.what());
  }
}

void World::take_turn(const std::string& name, Node& node) {
  if (!cluster_.is_up(name)) start(name, node);
  const bool was_empty = !cluster_.queue(name).state(kLiveLane);
  cluster_.deliver(name);
  if (was_empty) note_first_frame(name, node);
  play_role(name, node);
  cluster_.advance(name);
  sync(name, node);
  if (dice_.one_in(20)) cluster_.disk(name).write_back(dice_.engine);
}

// Beneath a linear queue, an empty node starts with the parent's other children instead of fetching all history.
void World::note_first_frame(const std::string& name, const Node& node) {
  if (cluster_.queue(name).state(kLiveLane).value_or(LaneState()).first == 0) return;
  for (const std::string& parent : node.parents) {
    if (cluster_.file.topology.node(parent).queue.linear) allow_gaps(name);
  }
}

void World::start(const std::string& name, Node& node) {
  trace_.note("STARTS");
  cluster_.start(name);
  DiskQueue& queue = cluster_.queue(name);
  const FrameNumber next = queue.state(kLiveLane).value_or(LaneState()).next;
  trace_.expect(node.may_have_gaps || next >= node.synced, "lost live frame {}, which was synced", next);
  if (name == kOrigin) source.resume(queue);
  if (node.target) node.target->resume(queue);
}

void World::play_role(const std::string& name, Node& node) {
  DiskQueue& queue = cluster_.queue(name);
  if (node.target) {
    node.target->apply(queue, writing ? dice_.below(4) : 50);
  } else if (name != kOrigin) {
    trace_.expect(node.may_have_gaps || queue.signals().gap().empty(),
                  "has a gap, though nothing was evicted or destroyed");
  } else if (!writing && source.head() > 0) {
    source.end_side_lanes(queue);
  } else if (dice_.one_in(6)) {
    for (unsigned left = 1 + dice_.below(5); left > 0; --left) source.write(queue);
  }
}

void World::sync(const std::string& name, Node& node) {
  DiskQueue& queue = cluster_.queue(name);
  if (cluster_.now() >= node.syncs_at) {
    node.syncs_at = cluster_.now() + dice_.up_to(sync_delay);
    if (name == kOrigin && writing && dice_.one_in(4)) cluster_.disk(name).during_sync = [&] { source.write(queue); };
    queue.sync_live();
    cluster_.disk(name).during_sync = nullptr;
  }
  if (cluster_.now() >= node.tidies_at) {
    node.tidies_at = cluster_.now() + dice_.up_to(sync_delay);
    queue.tidy();
  }
  queue.throw_if_failed();
  const LaneState live = queue.state(kLiveLane).value_or(LaneState());
  if (live.synced > live.first) node.synced = live.synced;
  if (name == kOrigin) source.note_synced(queue);
}

void World::on_error(const std::string& name, Node& node, const std::string& error) {
  trace_.note("FAILS: " + error);
  trace_.expect(node.may_fail, "stopped, though its disk is sound: {}", error);
  ++counts["stop with an error"];
  crash(name, dice_.one_in(3));
}

void World::on_send(const std::string& from, const link::Message& message) {
  trace_.mix(link::encode(message));
  if (const auto* chunk = std::get_if<link::Chunk>(&message.body); chunk != nullptr && from == kOrigin) {
    source.note_sent(chunk->owner.value());
  }
  if (const auto* progress = std::get_if<link::Progress>(&message.body)) {
    for (const link::LaneAck& ack : progress->lanes) {
      const std::optional<LaneState> held = cluster_.queue(from).state(ack.id);
      trace_.expect(!held || ack.synced <= held->synced, "acknowledged unsynced frames of lane {}", ack.id);
    }
  }
}

// A node may give up frames in two cases, and must log both.
void World::on_log(const std::string& name, std::string_view line) {
  constexpr std::string_view kEvicting = "evicting ";
  constexpr std::string_view kOfLane = "of lane ";
  if (line.starts_with(kEvicting)) {
    ++counts["eviction"];
    trace_.expect(!cluster_.file.topology.node(name).queue.blocks, "evicts, though it is to block");
    allow_gaps(std::string(line.substr(kEvicting.size(), line.find(',') - kEvicting.size())));
  } else if (line.ends_with("giving the lane up") && may_give_up_lanes(nodes.at(name))) {
    ++counts["side lane given up"];
    const LaneId lane(std::stoull(std::string(line.substr(line.find(kOfLane) + kOfLane.size()))));
    for (const std::string& each : beneath(name)) {
      if (nodes.at(each).target) nodes.at(each).target->allow_loss_of(lane);
    }
  }
}

// No answering parent may have a lane yet: another one has it, or a power cut took it after it was passed on.
bool World::may_give_up_lanes(const Node& node) const {
  const std::string& parent = *node.parents.begin();
  return node.parents.size() > 1 || (parent != kOrigin && nodes.at(parent).has_lost_power);
}

std::set<std::string> World::beneath(const std::string& name) const {
  std::set<std::string> found{name};
  for (const auto& [child, node] : nodes) {
    if (node.parents.contains(name)) found.merge(beneath(child));
  }
  return found;
}

void World::move(const std::string& name, const std::vector<std::string>& parents) {
  if (!cluster_.is_up(kOrigin)) return;
  for (const std::string& parent : parents) {
    nodes.at(name).parents.insert(parent);
    if (nodes.at(parent).may_have_gaps) allow_gaps(name);
  }
  cluster_.move(name, parents);
  act_as(kOrigin, [&] { cluster_.activate(); });
}

void World::crash(const std::string& name, bool power) {
  trace_.note(power ? "LOSES POWER" : "IS KILLED");
  Node& node = nodes.at(name);
  if (node.target) node.target->suspend();
  MemoryDisk& disk = cluster_.disk(name);
  disk.during_sync = nullptr;
  cluster_.stop(name, power ? Cluster::Exit::Silent : Cluster::Exit::Closing);
  if (power) disk.lose_power(dice_.engine);
  node.has_lost_power = node.has_lost_power || power;
  node.may_fail = disk.syncs_fail || disk.capacity != UINT64_MAX;
  node.paused_until = cluster_.now() + dice_.up_to(dice_.one_in(2) ? 200ms : downtime);
}

void World::allow_gaps(const std::string& name) {
  for (const std::string& each : beneath(name)) {
    Node& node = nodes.at(each);
    node.may_have_gaps = true;
    if (node.target) node.target->allow_gaps();
  }
}

void World::wipe(const std::string& name) {
  crash(name, false);
  trace_.note("LOSES ITS QUEUE");
  cluster_.disk(name).destroy("/streams");
  allow_gaps(name);
}

std::string World::unsettled() {
  for (const auto& [name, node] : nodes) {
    if (const std::string why = unsettled(name, node); !why.empty()) return name + " " + why;
  }
  return {};
}

std::string World::unsettled(const std::string& name, const Node& node) {
  if (!cluster_.is_up(name)) return "is down";
  const DiskQueue& queue = cluster_.queue(name);
  const LaneState live = queue.state(kLiveLane).value_or(LaneState());
  const bool needs_none = node.target && live.next == 0;
  if (source.head() == 0 || (live.synced != source.head() && !needs_none)) {
    return fmt::format("has synced {} of {} live frames", live.synced, source.head());
  }
  if (node.target && !node.target->lacks().empty()) return "lacks " + node.target->lacks();
  if (!queue.side_lanes().empty()) return fmt::format("keeps lane {}", queue.side_lanes().front());
  if (!needs_none && cluster_.disk(name).list("/streams/hq/live").size() > 2) {
    return fmt::format("keeps live frames from {} on", live.first);
  }
  return {};
}

}  // namespace fanlog::test
