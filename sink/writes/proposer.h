#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "relay/control/write_report.h"
#include "relay/proposals/outgoing.h"
#include "sink/target_state.h"
#include "sink/writes/write_memory.h"
#include "support/runtime/pacing.h"

namespace fanlog {

// Turns local commits into proposals, sends them up the tree, and asks for blocks of keys. It outlives the openings of
// the target, so that a rollback makes it send nothing again. It does nothing for a sink that has never had `writes`.
class Proposer {
 public:
  Proposer(Node& node, std::string sink, std::string stream, WriteMemory& memory);

  // Whether a target that it has worked on has had `writes`.
  bool is_in_use() const { return outgoing_.has_value(); }
  // Call this first for each opening of the target.
  void note_opening(const TargetState& state);
  // The sink has passed a frame that a command may be waiting for, as it then is for the commits so far.
  void note_marker() { has_passed_marker_ = true; }
  // Takes one turn, between the source's transactions. `is_current` says that the sink has applied all that has come.
  // Returns whether there is more to do at once.
  bool work(TargetState& state, bool is_current);
  // Waits as StreamSignals::await_activity does, or, if it `may_poll` the target, until an application commits.
  void await_activity(const TargetState& state, uint64_t activity, std::chrono::milliseconds patience, bool may_poll);

  WriteReport report() const;
  // Whether the report has changed in a way that a command may be waiting for, since this was last asked.
  bool has_news() { return std::exchange(has_news_, false); }

 private:
  bool take(TargetState& state);
  void send(ProposalLog& log);
  void restart(const ProposalLog& log);
  void watch_receipts(const ProposalLog& log, bool is_current);
  void ask_for_blocks(const TargetState& state);
  void show_troubles(const TargetState& state);

  Node& node_;
  const std::string sink_;
  const std::string stream_;
  StreamSignals& signals_;
  WriteMemory& memory_;
  std::optional<OutgoingProposals> outgoing_;

  // The newest proposal that was sent whole, whether some pieces of the next were, and the log's cursor after them.
  ProposalId sent_;
  bool is_within_proposal_ = false;
  std::string cursor_;
  // The proposals up to this one survive a crash of the target.
  uint64_t durable_ = 0;

  WriteReport report_;
  int64_t oldest_time_ = 0;
  bool has_news_ = false;
  bool has_passed_marker_ = false;
  // A command may be waiting for the receipts up to this number.
  uint64_t awaited_ = 0;
  Instant taken_at_;
  // Since when receipts are overdue, and how long the proposer waits before it sends all again.
  std::optional<Instant> delivered_at_;
  std::chrono::seconds patience_{0};
  uint64_t generation_ = 0;
  Every block_check_{std::chrono::seconds(1)};
};

}  // namespace fanlog
