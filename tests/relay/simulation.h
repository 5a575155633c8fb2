#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/queue/frame_maker.h"
#include "tests/simulation/fakes/cluster.h"

namespace fanlog::test {

// A cluster for scripted scenarios: nothing happens by chance, and each step takes a message one hop.
class Simulation : public Cluster {
 public:
  Simulation();

  // A sink starts at frame 0 unless it is `undecided`.
  void start(const std::string& name, bool undecided = false);
  void start_all();
  void lose_power(const std::string& name, std::mt19937& random);
  // Its connections stay open, but it does nothing.
  void freeze(const std::string& name, bool frozen);

  // Appends to the live lane, and lets the origin delete the frames.
  void append(int count, size_t bytes = 100, const std::vector<std::string>& sinks = {});
  // Each step also syncs the queues.
  void run_for(std::chrono::milliseconds time, std::chrono::milliseconds step = std::chrono::milliseconds(20));

  link::ReportBoard& board(const std::string& name) { return protocol(name).stream("hq").board(); }
  // What `at` knows of `name`. Throws if it knows nothing.
  NodeReport report(const std::string& name, const std::string& at);
  NodeReport report(const std::string& name) { return report(name, name); }
  bool has_all_frames(const std::string& name) { return live.is_held_by(queue(name), 0, {name}); }

  FrameMaker live{key("hq")};
  bool syncing = true;
  // The frames' bytes that were sent to each node.
  std::map<std::string, uint64_t> bytes_sent_to;

 private:
  std::set<std::string> frozen_;
};

}  // namespace fanlog::test
