#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "relay/control/report.h"
#include "relay/queue/stream_queue.h"
#include "scheme/frames/seal.h"
#include "scheme/frames/section.h"
#include "sink/load/load_pipeline.h"
#include "sink/target_state.h"

namespace fanlog {

// Asks for the rows of loading tables, and takes them from the load lanes into the target. A step is applied only when
// the live lane has passed its anchor, so the target already has every type and column that the step's read saw.
class LoadReceiver {
 public:
  LoadReceiver(TargetState& target_state, StreamQueue& queue, Recipient& recipient)
      : target_state_(target_state), queue_(queue), recipient_(recipient), pipeline_(target_state) {}

  // Applies and commits a bounded number of steps, between live transactions. False if there was nothing to do.
  bool work();

  // The tables that have all their rows, as do the others of their group.
  std::vector<TableId> ready_to_merge() const;

  // Call it when all commits are durable.
  void release_lanes();
  void describe(RoleReport& report) const;

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Lane {
    std::unique_ptr<LaneReader> reader;
    FrameNumber next = 0;
    FrameNumber applied = 0;
    bool ended = false;
    Epoch epoch = 0;
    SectionDecoder decoder{nullptr};
    // The step that is being read.
    bool in_step = false;
    std::vector<RowSection> rows;
    std::optional<LoadStep> step;
  };
  struct Refusal {
    std::string reason;
    Time at;
  };

  void find_lanes();
  // False if the lane has no whole step that can be applied now.
  bool read_step(LaneId id, Lane& lane);
  void read_frame(const Frame& frame, Lane& lane);
  void apply_step(LaneId id, const LoadStep& step, std::vector<RowSection> rows);
  bool is_flowing(LaneId lane) const;
  void ask_again();

  TargetState& target_state_;
  StreamQueue& queue_;
  Recipient& recipient_;
  LoadPipeline pipeline_;
  std::map<LaneId, Lane> lanes_;
  std::map<TableId, Refusal> refusals_;
  Time last_sign_of_life_ = std::chrono::steady_clock::now();
};

}  // namespace fanlog
