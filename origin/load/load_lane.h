#pragma once

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "origin/load/lane_pace.h"
#include "origin/load/load_context.h"
#include "origin/stream/lane_writer.h"

namespace fanlog {

// No sink wants the rest of the table that a lane is sending.
struct ObsoleteLoad : std::exception {};

// Sends the steps of one table after another down a load lane, at the pace of its sinks. A step that comes sooner than
// they can take it waits in a spool, so that whoever reads the source need not wait for them.
class LoadLane {
 public:
  LoadLane(LoadContext& context, LaneId id, const std::vector<LoadJob>& jobs);

  // Has the following steps go to the sinks of `views`. The job must outlive the call of `end_table`.
  void begin_table(const LoadJob& job, Routing::Views views);
  // The steps of the parked read come first.
  void resume(ParkedRead read);
  // Drops the steps that were not sent, and returns the sinks that were sent any.
  Audience end_table();
  void end();

  // Takes note of the sinks' progress, and leaves out those that no longer want the table. Throws ObsoleteLoad if none
  // is left. Call it between steps.
  void follow_sinks();
  // Sends a step from the spool, if there is one and the sinks are ready for it.
  bool send_spooled_step();
  // Tells the sinks of the lane and its tables, if nothing has yet. A first step of rows can take longer on a thin link
  // than a sink waits before it asks anew. Returns whether this began the lane.
  bool announce();

  // Whether the sinks are ready for another range.
  bool wants_range() const { return spool_.empty() && has_room() && pace_.wants_range(); }
  // Whether a step can go to the sinks or into the spool.
  bool can_take_step() const { return is_ready_for_direct_step() || spool_.has_room(limits_.load_step_bytes); }
  bool has_room() const { return context_.origin.queue.has_room(id_); }
  bool is_held_by_slowest() const { return pace_.is_held_by_slowest(); }
  bool has_waiting_sink() const { return pace_.has_waiting_sink(); }
  const StepSpool& spool() const { return spool_; }
  // The columns that `put_binary_rows` takes for this table. With none, every row must go through `put_row`.
  std::vector<ColumnId> binary_columns() const;

  void begin_step();
  // A step has rows of only one of these two kinds.
  void put_row(const std::vector<Cell>& row);
  void put_binary_rows(const BinaryRows& rows);
  // The step's `table`, `attempts` and `index` are filled in here.
  void end_step(const LoadStep& step);
  // Voids the open step and the spool, and sends a step that ends the sinks' attempts.
  void send_failure(std::string failure, const SourcePosition& anchor);
  // Lets the sinks ask for the rest of the table once the lane has ended, each by itself.
  void leave_rest_for_later();

 private:
  struct Taker {
    FrameNumber applied = 0;
    // Since when its reports have shown no interest in the table.
    std::optional<Instant> uninterested_since;
  };

  bool is_ready_for_direct_step() const { return spool_.empty() && has_room() && pace_.takes_step(); }
  bool has_lost_interest(SinkId sink, const SinkStates& states, const std::vector<uint64_t>& attempts);
  void route_to(Routing::Views views);
  void write_step(LoadStep step);

  LoadContext& context_;
  const OriginLimits& limits_;
  const LaneId id_;
  const Audience addressees_;
  std::vector<TableId> tables_;
  uint64_t total_bytes_ = 0;
  LaneWriter writer_;
  LanePace pace_;
  StepSpool spool_;
  std::map<SinkId, Taker> takers_;
  std::shared_ptr<const SinkStates> states_;
  std::shared_ptr<const StreamScheme> scheme_;

  // These describe the table that is being sent.
  const LoadJob* job_ = nullptr;
  Routing::Views views_;
  Audience audience_;
  std::unique_ptr<TableRouter> router_;
  uint64_t steps_sent_ = 0;
  Audience sent_to_;
  std::optional<LoadStep> last_step_;
  bool is_step_spooled_ = false;
};

}  // namespace fanlog
