#pragma once

#include <functional>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "sink/apply/live_applier.h"
#include "sink/apply/orders.h"
#include "sink/backlog_keeper.h"
#include "sink/reporter.h"
#include "sink/sink.h"
#include "sink/writes/write_memory.h"
#include "support/runtime/pacing.h"

namespace fanlog {

// All that one opening of the target leaves to the next.
struct SinkMemory {
  ApplyMemory apply;
  AuditMemory audit;
  BacklogMemory backlog;
  WriteMemory writes;
  // The queue was emptied, which the target has yet to note.
  bool started_over = false;
  // The operator ordered these while the sink was halted.
  std::vector<TableId> ordered_reloads;
};

// Decides what a sink does between a failure and its next try, by the error's kind alone.
//
//   Unavailable   It waits, a little longer each time.
//   FrameLost     It has the queue fetch the frames again.
//   Gap           It empties the queue, and loads every table again.
//   any other     It halts: it reports the error with a remedy, looks ahead for orders, and tries again now and then.
class SinkRecovery {
 public:
  // `while_halted` is called many times a second during a halt.
  SinkRecovery(const Node& node, const SinkOptions& options, StreamQueue& queue, Recipient& recipient,
               Reporter& reporter, SinkMemory& memory, std::function<void()> while_halted, std::stop_token stop);

  // The sink begins a try. A halt's pause grows with the time that has been spent in vain since this or `note_success`.
  void note_try() { last_success_ = steady_now(); }
  void note_success();
  // Keeps what the recovery needs to know of a target that is about to be closed.
  void note_closing(const TargetState& state);
  // Says why no parent can carry the live lane on, once that has lasted a while. Until then it is empty.
  std::string lasting_gap();

  // Returns when it is time for the next try.
  void recover_from(const Error& trouble);

 private:
  bool has_pause() const { return node_.active_topology()->topology.node(options_.name).pause.has_value(); }
  Error advice_on(const Error& trouble) const;
  bool parent_offers(FrameNumber frame) const;
  void fetch_again(const Error& loss);
  void start_over(const std::string& reason);
  // What becomes of the queued frames while the sink is halted.
  enum class Backlog { Needed, OnlyForANewerBackup };
  void halt(Error reason, Backlog backlog = Backlog::Needed);
  bool take_orders();
  bool drop_searched_frames();
  bool has_lost_start_of_transaction() const;

  const Node& node_;
  const SinkOptions& options_;
  StreamQueue& queue_;
  Recipient& recipient_;
  Reporter& reporter_;
  SinkMemory& memory_;
  std::function<void()> while_halted_;
  std::stop_token stop_;

  Backoff backoff_{std::chrono::seconds(3)};
  Instant last_success_;
  std::optional<Instant> gap_since_;
  // The oldest frame that the target needs after its rollback.
  FrameNumber needed_ = 0;
  bool can_adopt_ = false;
  // All orders before this frame have been taken.
  FrameNumber order_cursor_ = 0;
  // The side lanes that were searched for notices of orders.
  std::set<LaneId> searched_lanes_;
  // A notice has said that an order to reload or adopt everything is in the live lane.
  bool expects_rejoin_ = false;
  FrameNumber dropped_before_ = 0;
};

}  // namespace fanlog
