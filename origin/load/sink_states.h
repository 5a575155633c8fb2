#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "origin/context.h"
#include "origin/stream/routing.h"

namespace fanlog {

// What a load needs to know of one sink.
struct SinkState {
  bool is_reachable = false;
  // Whether its report lists all that it asks for and takes. That of a sink which starts, fails or pauses may not.
  bool is_working = false;
  std::set<uint64_t> attempts;
  // How far it has applied each lane that it is taking.
  std::map<LaneId, FrameNumber> lanes;
  // These describe the queues of the nodes above it: the smallest limit, and whether any is more than a quarter full.
  uint64_t smallest_queue = UINT64_MAX;
  bool has_crowded_queue = false;
};
using SinkStates = std::map<SinkId, SinkState>;

SinkStates read_sink_states(const std::vector<NodeReport>& reports);

// Works the sinks' states and views out once for all loads, as both cost much in a large tree. Any thread may use it.
class SinkWatch {
 public:
  explicit SinkWatch(const OriginContext& origin) : origin_(origin), routing_(origin.stream) {}

  // They are a few milliseconds old at most, and the pointer changes whenever they may have.
  std::shared_ptr<const SinkStates> states();
  // Those of `sinks` to which the table's rows flow in the committed scheme.
  Routing::Views flowing_views(TableId table, const Audience& sinks);

 private:
  const OriginContext& origin_;
  std::mutex mutex_;
  std::shared_ptr<const SinkStates> states_;
  Instant read_at_;
  std::shared_ptr<const StreamScheme> scheme_;
  Routing routing_;
};

}  // namespace fanlog
