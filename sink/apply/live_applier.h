#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "relay/queue/stream_queue.h"
#include "scheme/frames/epoch.h"
#include "scheme/frames/seal.h"
#include "sink/apply/apply_gate.h"
#include "sink/apply/early_applier.h"
#include "sink/apply/row_applier.h"
#include "sink/audit/auditor.h"
#include "support/error.h"

namespace fanlog {

// What arrives is not what the target was filled from. Only the operator may decide to overwrite it.
using OtherHistory = ErrorOf<ErrorKind::OtherHistory>;

// The stream has gone on without this sink's rows, so only a load can bring the target further.
using Gap = ErrorOf<ErrorKind::Gap>;

// What outlives a connection to the target.
struct ApplyMemory {
  // Where to look for a full scheme. If the target has joined the stream already, an order to rejoin is there.
  std::optional<FrameNumber> join_from;
  // The first piece of a transaction that is not begun again until its end is in the queue.
  std::optional<FrameNumber> wary_of;
  FrameNumber early_untried_from = 0;
  Search search;
};

// Follows the live lane. A commit of the target always ends on a commit of the source.
class LiveApplier {
 public:
  LiveApplier(TargetState& target_state, Auditor& auditor, StreamQueue& queue, Recipient& recipient,
              ApplyMemory& memory, const std::filesystem::path& folder);

  // Applies one batch: all frames that have come, up to a limit. False if there was none. Throws FrameLost if the
  // queue lacks a frame that the target needs.
  bool work();

  // Takes the sink's delay and pause from the active topology. May ask for a Rollback.
  void obey(const NodeSpec& sink, uint64_t version);
  const ApplyGate& gate() const { return gate_; }

  bool has_joined() const { return !joining_; }
  // Whether the target's transaction is open, and waits for more pieces.
  bool in_pieces() const { return first_piece_.has_value(); }
  // Whether a side transaction may hold locks on the target.
  bool applies_early() const { return early_.is_active(); }
  // Whether the last batch had a frame that somebody may be waiting for.
  bool passed_marker() const { return passed_marker_; }
  bool has_backlog() const;
  // Of the oldest commit in the last batch.
  int64_t batch_time() const { return batch_time_; }

 private:
  bool open_reader();
  std::optional<Frame> next_frame();
  void stop_at(const Frame& frame);
  void check_continuity(const Frame& frame) const;
  void require_cover(const Frame& frame) const;
  void read_frame(const Frame& frame);
  void begin_pieces(const FrameHeader& header);
  void read_early_commit(const Frame& frame);
  void read_early_piece();
  void read_sections(const Frame& frame);
  void read_event(const Event& event);
  void join(const FullScheme& full_scheme);
  void restart_loads();
  void end_transactions(const Frame& frame);
  void commit();

  TargetState& target_state_;
  Auditor& auditor_;
  StreamQueue& queue_;
  Recipient& recipient_;
  ApplyMemory& memory_;
  bool joining_;

  std::unique_ptr<LaneReader> reader_;
  std::optional<Frame> held_back_;
  // After the last frame that was read.
  std::optional<Progress> read_;
  Fork fork_;
  SectionDecoder decoder_;
  RowApplier rows_;
  EarlyApplier early_;
  ApplyGate gate_;
  // The commit of an early transaction that is being applied in order, and its pieces.
  std::optional<Frame> early_commit_;
  std::optional<EarlyPieces> early_pieces_;
  std::optional<FrameNumber> first_piece_;
  bool in_aborted_pieces_ = false;
  bool had_event_ = false;
  std::chrono::steady_clock::time_point last_frame_at_;
  bool passed_marker_ = false;
  int64_t batch_time_ = 0;
};

}  // namespace fanlog
