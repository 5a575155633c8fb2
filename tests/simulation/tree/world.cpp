#include "tests/simulation/tree/world.h"

#include <utility>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/simulation/base/seams.h"

namespace fanlog::test {

using namespace std::chrono_literals;

namespace {

// A new node that reads only the older format is offered nothing from before the origin stepped back to that. It may
// have taken earlier frames before the origin heard of it.
bool offers_only_format_1(Cluster& cluster, const std::string& from, const link::Message& message) {
  const auto* offer = std::get_if<link::Offer>(&message.body);
  const link::OfferedLane* live = offer != nullptr ? offer->find(kLiveLane) : nullptr;
  return live != nullptr && live->first == live->format_1_from &&
         live->first > cluster.queue(from).state(kLiveLane).value_or(LaneState()).first;
}

}  // namespace

World::World(Cluster& own_cluster, Dice& own_dice, Trace& own_trace)
    : cluster(own_cluster), dice(own_dice), trace(own_trace), scheduler(cluster, dice, trace) {
  enrol(kOrigin, {});
  seams().log = [this](log::Level level, std::string_view line) {
    if (!scheduler.is_dead()) on_log(trace.node(), level, line);
  };
  cluster.on_send = [this](const std::string& from, const std::string& to, const link::Message& message) {
    on_send(from, message);
    if (offers_only_format_1(cluster, from, message)) allow_gaps(to);
  };
}

World::~World() {
  for (const std::string& name : cluster.running()) end_process(name, Cluster::Exit::Silent);
  seams().log = nullptr;
}

void World::add(const std::string& name, Role role, const std::vector<std::string>& parents) {
  cluster.add(name, role, parents);
  enrol(name, parents);
  trace.note(name + " from " + join(parents, ", "));
}

void World::enrol(const std::string& name, const std::vector<std::string>& parents) {
  names.push_back(name);
  members.emplace(name, Member{.process = {cluster.disk(name)}, .parents = {parents.begin(), parents.end()}});
  for (const std::string& parent : parents) {
    if (members.at(parent).may_have_gaps) allow_gaps(name);
  }
  // No exception can pass through a thread, so that goes on as a ghost until its next wait. An origin's start
  // writes to the queue in `noexcept` code too, and goes on to its end.
  cluster.disk(name).crash = [this] {
    scheduler.kill();
    if (!scheduler.is_in_thread() && !is_starting_workload_) throw Crash();
  };
}

std::vector<std::string> World::choose_parents(size_t count) {
  std::vector<std::string> parents{names[dice.one_in(2) ? count - 1 : dice.below(count)]};
  const std::string& second = names[dice.below(count)];
  if (second != parents[0] && !dice.one_in(3)) parents.push_back(second);
  return parents;
}

void World::step() {
  cluster.pass(dice.up_to(has_faults ? 120ms : 250ms));
  trace.turn_to("");
  workload->step();
  for (auto& entry : members) {
    if (cluster.now() < entry.second.paused_until || !trace.violation().empty()) continue;
    act_as(entry.first, [&] { take_turn(entry.first, entry.second); });
  }
}

void World::turn_to(const std::string& name) {
  trace.turn_to(name);
  scheduler.enter(members.at(name).process);
}

void World::act_as(const std::string& name, const std::function<void()>& action) {
  turn_to(name);
  try {
    action();
  } catch (const Crash&) {
    trace.count("crash amid a change");
    crash(name, !dice.one_in(3));
  } catch (const std::exception& error) {
    is_starting_workload_ = false;
    on_error(name, members.at(name), error.what());
  }
}

void World::take_turn(const std::string& name, Member& node) {
  if (!cluster.is_up(name)) start(name, node);
  DiskQueue& queue = cluster.queue(name);
  if (!queue.state(kLiveLane)) node.was_empty = true;
  cluster.deliver(name);
  if (std::exchange(node.was_empty, false)) note_first_frame(name, node);
  workload->begin_turn(name);
  run_threads(node);
  if (cluster.file.topology.node(name).role == Role::Relay) {
    trace.expect(node.may_have_gaps || queue.signals().gap().empty(),
                 "has a gap, though nothing was evicted or destroyed: {}", queue.signals().gap());
  }
  cluster.advance(name);
  workload->end_turn(name);
  queue.throw_if_failed();
  const LaneState live = queue.state(kLiveLane).value_or(LaneState());
  if (live.synced > live.first) node.synced = live.synced;
  if (dice.one_in(20)) cluster.disk(name).write_back(dice.engine);
}

void World::run_threads(const Member& node) {
  scheduler.run();
  if (!node.process.failure.empty()) throw Error("{}", node.process.failure);
  if (node.process.is_dead) throw Crash();
}

// Beneath a linear queue, an empty node starts with the parent's other children instead of fetching all history.
void World::note_first_frame(const std::string& name, const Member& node) {
  if (cluster.queue(name).state(kLiveLane).value_or(LaneState()).first == 0) return;
  for (const std::string& parent : node.parents) {
    if (cluster.file.topology.node(parent).queue.linear) allow_gaps(name);
  }
}

void World::start(const std::string& name, Member& node) {
  trace.note("STARTS");
  cluster.start(name);
  DiskQueue& queue = cluster.queue(name);
  const FrameNumber next = queue.state(kLiveLane).value_or(LaneState()).next;
  trace.expect(node.may_have_gaps || next >= node.synced, "lost live frame {}, which was synced", next);
  is_starting_workload_ = true;
  workload->start(name);
  is_starting_workload_ = false;
  if (node.process.is_dead && node.process.failure.empty()) throw Crash();
}

void World::on_error(const std::string& name, Member& node, const std::string& error) {
  trace.note("FAILS: " + error);
  // A node that runs outlasts a full disk. Only a new origin cannot start on one, as it must store its topology.
  const bool cannot_start = name == kOrigin && !cluster.is_up(name) && cluster.disk(name).capacity < node.disk_bytes;
  trace.expect(node.may_fail || cannot_start, "stopped, though its disk is sound: {}", error);
  trace.count("stop with an error");
  crash(name, dice.one_in(3));
}

void World::on_send(const std::string& from, const link::Message& message) {
  trace.mix(link::encode(message));
  if (const auto* chunk = std::get_if<link::Chunk>(&message.body); chunk != nullptr && from == kOrigin) {
    const Frame& frame = chunk->owner.value();
    if (sent_by_origin_.insert(frame.hash()).second) bytes_from_origin += frame.bytes().size();
    workload->on_sent_by_origin(frame);
  }
  if (const auto* progress = std::get_if<link::Progress>(&message.body)) {
    for (const link::LaneAck& ack : progress->lanes) {
      const std::optional<LaneState> held = cluster.queue(from).state(ack.id);
      trace.expect(!held || ack.synced <= held->synced, "acknowledged unsynced frames of lane {}", ack.id);
    }
  }
}

// A node may give up frames in three cases, and must log each.
void World::on_log(const std::string& name, log::Level level, std::string_view line) {
  trace.note(line);
  constexpr std::string_view kEvicting = "evicting ";
  constexpr std::string_view kOfLane = "of lane ";
  if (line.starts_with(kEvicting)) {
    trace.count("eviction");
    trace.expect(!cluster.file.topology.node(name).queue.blocks, "evicts, though it is to block");
    allow_gaps(std::string(line.substr(kEvicting.size(), line.find(',') - kEvicting.size())));
  } else if (line.starts_with("giving up the pieces")) {
    trace.count(line.find("is open") != std::string_view::npos ? "early pieces given up"
                                                               : "transaction passed through");
    allow_gaps(name);
  } else if (line.ends_with("giving the lane up") && may_give_up_lanes(members.at(name))) {
    trace.count("side lane given up");
    const LaneId lane(std::stoull(std::string(line.substr(line.find(kOfLane) + kOfLane.size()))));
    for (const std::string& each : beneath(name)) {
      workload->allow_loss_of(each, lane);
    }
  }
  workload->on_log(name, level, line);
}

// No answering parent may have a lane yet: another one has it, or a power cut took it after it was passed on.
bool World::may_give_up_lanes(const Member& node) const {
  const std::string& parent = *node.parents.begin();
  return node.parents.size() > 1 || (parent != kOrigin && members.at(parent).has_lost_power);
}

std::set<std::string> World::beneath(const std::string& name) const {
  std::set<std::string> found{name};
  for (const auto& [child, node] : members) {
    if (node.parents.contains(name)) found.merge(beneath(child));
  }
  return found;
}

void World::move(const std::string& name, const std::vector<std::string>& parents) {
  if (!cluster.is_up(kOrigin)) return;
  // The fake file is never parsed, so this stands in for the check that refuses a tree with too few nodes for `copies`.
  Topology moved = cluster.file.topology;
  moved.nodes.at(name).parents[kOrigin] = parents;
  if (moved.node(kOrigin).copies > 1 + moved.keepers_of(kOrigin).size()) {
    return trace.note("the move is refused, as too few nodes would count as copies");
  }
  for (const std::string& parent : parents) {
    members.at(name).parents.insert(parent);
    if (members.at(parent).may_have_gaps) allow_gaps(name);
  }
  cluster.move(name, parents);
  act_as(kOrigin, [&] { activate(); });
}

bool World::activate() try {
  cluster.activate();
  return true;
} catch (const Error& refusal) {
  if (!refusal.cause().ends_with("as soon as its disk has room")) throw;
  return false;
}

void World::note_queues() {
  for (const std::string& name : cluster.running()) {
    turn_to(name);
    DiskQueue& queue = cluster.queue(name);
    std::vector<LaneId> lanes = queue.side_lanes();
    lanes.push_back(kLiveLane);
    for (const LaneId lane : lanes) {
      const LaneSummary held = queue.lanes().summary(lane).value_or(LaneSummary{});
      trace.note(fmt::format("ENDS with frames {} to {} of lane {} in {} bytes, released before {}{}", held.first,
                             held.next, lane, held.disk_bytes, queue.lanes().released(lane),
                             queue.has_room(lane) ? "" : ", and no room"));
    }
  }
}

void World::end_process(const std::string& name, Cluster::Exit exit) {
  turn_to(name);
  scheduler.kill();
  workload->stop(name);
  cluster.stop(name, exit);
  scheduler.bury();
}

void World::crash(const std::string& name, bool power) {
  turn_to(name);
  trace.note(power ? "LOSES POWER" : "IS KILLED");
  Member& node = members.at(name);
  MemoryDisk& disk = cluster.disk(name);
  disk.during_sync = nullptr;
  end_process(name, power ? Cluster::Exit::Silent : Cluster::Exit::Closing);
  if (power) disk.lose_power(dice.engine);
  node.has_lost_power = node.has_lost_power || power;
  node.may_fail = disk.syncs_fail;
  node.paused_until = cluster.now() + dice.up_to(dice.one_in(2) ? 200ms : downtime);
}

void World::allow_gaps(const std::string& name) {
  for (const std::string& each : beneath(name)) members.at(each).may_have_gaps = true;
}

void World::wipe(const std::string& name) {
  crash(name, false);
  trace.note("LOSES ITS QUEUE");
  cluster.disk(name).destroy("/streams");
  allow_gaps(name);
}

std::string World::unsettled() {
  for (const std::string& name : names) {
    if (!cluster.is_up(name)) return name + " is down";
  }
  if (std::string why = workload->unsettled(); !why.empty()) return why;
  const FrameNumber head = cluster.queue(kOrigin).state(kLiveLane).value_or(LaneState()).next;
  for (const std::string& name : names) {
    if (const std::string why = unsettled(name, head); !why.empty()) return name + " " + why;
  }
  return {};
}

std::string World::unsettled(const std::string& name, FrameNumber head) {
  const DiskQueue& queue = cluster.queue(name);
  const LaneState live = queue.state(kLiveLane).value_or(LaneState());
  const bool needs_none = cluster.file.topology.node(name).role == Role::Sink && live.next == 0;
  if (head == 0 || (live.synced != head && !needs_none)) {
    return fmt::format("has synced {} of {} live frames", live.synced, head);
  }
  if (!queue.side_lanes().empty()) return fmt::format("keeps lane {}", queue.side_lanes().front());
  if (!needs_none && cluster.disk(name).list("/streams/hq/live").size() > 2) {
    return fmt::format("keeps live frames from {} on", live.first);
  }
  return {};
}

}  // namespace fanlog::test
