#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/frames/frame.h"
#include "support/log.h"

namespace fanlog::test {

inline const std::string kOrigin = "hq";

struct Fault {
  const char* name;
  // It is given a node that was picked at random, and may ignore it.
  std::function<void(const std::string& node)> inject;
  // It may destroy frames, which blunts the checks, so few runs have it.
  bool lossy = false;
};

// What the origin and the sinks of a simulated tree do with their queues, and the checks of that. Each call that names
// a node is made as that node's process.
class Workload {
 public:
  virtual ~Workload() = default;

  // Faults beyond those of the nodes, their disks and the network.
  virtual std::vector<Fault> faults() { return {}; }
  // Does what happens outside the nodes during one step of time.
  virtual void step() {}

  // The node's queue is open between these two.
  virtual void start(const std::string& name) = 0;
  virtual void stop(const std::string& name) = 0;
  // Called in each turn of a running node: after it has got its messages, and after it has sent its own.
  virtual void begin_turn(const std::string& /*name*/) {}
  virtual void end_turn(const std::string& /*name*/) {}

  virtual void on_sent_by_origin(const Frame& /*frame*/) {}
  virtual void on_log(const std::string& /*name*/, log::Level /*level*/, std::string_view /*line*/) {}
  // The node may never get the rest of this lane.
  virtual void allow_loss_of(const std::string& /*name*/, LaneId /*lane*/) {}

  // About how many bytes of frames the origin has yet to send once the faults have ended, if every sink loads again.
  virtual uint64_t bytes_to_come() { return 0; }
  // Asked once the faults have ended. Empty when there is nothing more to wait for.
  virtual std::string unsettled() = 0;
};

}  // namespace fanlog::test
