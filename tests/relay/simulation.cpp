#include "tests/relay/simulation.h"

#include "support/error.h"

namespace fanlog::test {

Simulation::Simulation() {
  on_send = [this](const std::string& /*from*/, const std::string& to, const link::Message& message) {
    if (const auto* chunk = std::get_if<link::Chunk>(&message.body)) bytes_sent_to[to] += chunk->bytes.size();
  };
}

void Simulation::start(const std::string& name, bool undecided) {
  Cluster::start(name);
  if (file.topology.node(name).role != Role::Sink || undecided) return;
  for (auto& [stream, queue] : queues(name)) queue.start_at(0);
}

void Simulation::start_all() {
  for (const auto& [name, node] : file.topology.nodes) start(name);
}

void Simulation::lose_power(const std::string& name, std::mt19937& random) {
  stop(name);
  disk(name).lose_power(random);
}

void Simulation::freeze(const std::string& name, bool frozen) {
  frozen_.erase(name);
  if (frozen) frozen_.insert(name);
}

void Simulation::append(int count, size_t bytes, const std::vector<std::string>& sinks) {
  for (int i = 0; i < count; ++i) queue("hq").append(live.next(bytes, sinks));
  queue("hq").release(kLiveLane, live.count());
}

void Simulation::run_for(std::chrono::milliseconds time, std::chrono::milliseconds step) {
  for (const Instant end = now() + time; now() < end; pass(step)) {
    for (const std::string& name : running()) {
      if (frozen_.contains(name)) continue;
      deliver(name);
      advance(name);
      if (!syncing) continue;
      for (auto& [stream, queue] : queues(name)) {
        queue.sync_live();
        queue.tidy();
      }
    }
  }
}

NodeReport Simulation::report(const std::string& name, const std::string& at) {
  for (NodeReport& report : board(at).reports()) {
    if (report.name == name) return report;
  }
  throw Error("{} knows nothing of {}", at, name);
}

}  // namespace fanlog::test
