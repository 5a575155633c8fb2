#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "relay/control/report.h"
#include "scheme/frames/section.h"
#include "sink/context.h"
#include "sink/load/load_pipeline.h"
#include "support/runtime/pacing.h"

namespace fanlog {

// The point of the live lane before which a sink asks for no rows. It outlives a rollback.
struct LoadDeferral {
  Epoch epoch = 0;
  SourcePosition until;
};

// Asks for the rows of loading tables, and takes them from the load lanes into the target. A step is applied only when
// the live lane has passed its anchor, so the target already has every type and column that the step's read saw.
class LoadReceiver {
 public:
  LoadReceiver(const SinkContext& context, LoadDeferral& deferral);

  // Applies and commits a bounded number of steps, between live transactions. Returns false if there was none.
  bool work();

  // The tables that have all their rows, as do the others of their group that can be expected to get theirs.
  std::vector<TableId> ready_to_merge() const;

  // Whether rows are under way that can be applied with no further live frame.
  bool expects_rows() const;

  // Call it when the sink cannot hold the changes up to the anchors of the steps that wait. A new read would lie
  // further ahead still, so no rows are asked for until the live lane has passed those anchors.
  void defer_requests();
  bool defers_requests() const;

  // Lets the queue delete the steps that were applied, so all commits must be durable.
  void release_lanes();
  void describe(RoleReport& report) const;

 private:
  struct Lane {
    std::unique_ptr<LaneReader> reader;
    FrameNumber next = 0;
    FrameNumber applied = 0;
    bool ended = false;
    Epoch epoch = 0;
    SectionDecoder decoder{nullptr};
    // The requests that were open when the lane came. It cannot serve a later one.
    std::map<TableId, uint64_t> attempts;
    // The tables whose requests have been replaced or withdrawn since.
    std::set<TableId> outdated;
    // Whether those two have only tables that the origin has listed for the lane.
    bool is_listed = false;
    // The step that is being read.
    bool in_step = false;
    StepRows rows;
    std::optional<LoadStep> step;
  };
  struct Refusal {
    std::string reason;
    Instant at;
  };

  void find_lanes();
  // Returns false if the lane has no whole step that can be applied now.
  bool read_step(LaneId id, Lane& lane);
  void read_frame(const Frame& frame, Lane& lane);
  static void keep_listed(Lane& lane, const std::vector<TableId>& tables);
  void apply_step(LaneId id, const LoadStep& step, StepRows rows);
  void start_again(Lane& lane, TableId table, bool in_one_snapshot);
  bool is_flowing(LaneId lane) const;
  bool can_load(TableId table) const;
  void leave_obsolete_lanes();
  void ask_anew(TableId table);
  void ask_again();
  void report_setbacks();

  TargetState& state_;
  StreamQueue& queue_;
  Recipient& recipient_;
  LoadDeferral& deferral_;
  size_t steps_in_turn_;
  LoadPipeline pipeline_;
  std::map<LaneId, Lane> lanes_;
  std::map<TableId, Refusal> refusals_;
  // The target's columns of these tables cannot take the source's binary rows.
  std::set<TableId> text_only_;
  // These tables are not asked for before then.
  std::map<TableId, Instant> held_until_;
  Instant last_sign_of_life_ = steady_now();
};

}  // namespace fanlog
