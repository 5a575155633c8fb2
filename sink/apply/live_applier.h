#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "scheme/frames/epoch.h"
#include "sink/apply/apply_gate.h"
#include "sink/apply/early_applier.h"
#include "sink/apply/early_footprints.h"
#include "sink/apply/parallel_applier.h"
#include "sink/apply/read_ahead.h"
#include "sink/apply/row_applier.h"
#include "sink/audit/auditor.h"
#include "sink/context.h"
#include "support/runtime/clock.h"

namespace fanlog {

// What the applier has learnt that must outlive a rollback.
struct ApplyMemory {
  // Where to look for a full scheme. If the target has joined the stream already, an order to rejoin is there.
  std::optional<FrameNumber> join_from;
  // The first piece of a transaction that is not begun again until its end is in the queue.
  std::optional<FrameNumber> deferred_transaction;
  // Early transactions that begin before this frame have had their one try in a side transaction.
  FrameNumber early_untried_from = 0;
  RefusalSearch search;
  Cooldown parallel_cooldown;
  // The first piece of a transaction that is begun before its end is in the queue, as the disk cannot hold it.
  std::optional<FrameNumber> oversized_transaction;
  // The frames before this one were released for lack of room, though some may be needed.
  FrameNumber given_up_before = 0;
  // The progress before and after a transaction that was aborted when its first pieces had been given up.
  std::optional<std::pair<Progress, Progress>> around_aborted_transaction;
};

// Follows the live lane. A commit of the target always ends on a commit of the source. live_applier.cpp has the states.
class LiveApplier {
 public:
  // Skipped transactions are saved under `folder`.
  LiveApplier(const SinkContext& context, Auditor& auditor, ApplyMemory& memory, const std::filesystem::path& folder);
  ~LiveApplier();

  // Applies one batch: all frames that have come, up to a limit. Returns false if there was none. Throws FrameLost if
  // the queue lacks a frame that the target needs, and may throw Rollback.
  bool work();

  // Takes the sink's delay, pause and connections from the active topology. May throw Rollback.
  void obey(const NodeSpec& sink, uint64_t version);
  const ApplyGate& gate() const { return gate_; }

  bool has_joined() const { return standing_ == Standing::Following; }
  // Whether it is inside a transaction of the source, so that nothing may be committed.
  bool in_pieces() const { return place_ != Place::BetweenTransactions; }
  // Whether a side transaction may hold locks on the target.
  bool applies_early() const { return early_.is_active(); }
  bool has_backlog() const;

  // The rest of this group is for BacklogKeeper.
  // The first frame of the open transaction, or else of the next.
  FrameNumber first_unapplied() const;
  // The oldest frame that is in the queue and has not been given up.
  FrameNumber first_kept() const;
  // The first piece of the oldest open early transaction that has all its pieces, or kNoFrame.
  FrameNumber first_useful_piece() const { return footprints_.first_open_from(first_kept()); }
  // Releases the pieces of early transactions before `frame`, but for those that a side transaction has yet to read.
  // Call it between transactions, after a flush.
  void give_up_frames_before(FrameNumber frame);
  // Releases all that it has read, inside a transaction.
  void give_up_pieces_read();
  // Whether it is inside a transaction whose first pieces it has given up.
  bool passes_through() const { return in_pieces() && open_.first_piece < memory_.given_up_before; }
  // Has the next transaction begun though its end has not come. Returns false if that was asked for already.
  bool begin_unfinished_transaction();
  bool can_defer() const { return place_ == Place::InPieces && !is_oversized(); }
  [[noreturn]] void defer_open_transaction(const char* reason);
  // Whether it stands before a commit whose pieces are gone, and no parent has said yet whether it has them.
  bool awaits_lost_pieces() const { return awaits_lost_pieces_; }

  struct BatchFacts {
    // Whether it had a frame that somebody may be waiting for.
    bool passed_marker = false;
    // The time of its oldest commit, or 0 if it had no rows.
    int64_t oldest_commit_time = 0;
  };
  const BatchFacts& last_batch() const { return last_batch_; }

 private:
  enum class Standing { Joining, Following };
  enum class Place { BetweenTransactions, InPieces, InAbortedPieces, InEarlyPieces };

  // The transaction that the applier is inside.
  struct OpenTransaction {
    FrameNumber first_frame = 0;
    // It differs from `first_frame` for an early transaction, which takes its place in the order at its commit.
    FrameNumber first_piece = 0;
    bool is_fetched_again = false;
    bool had_event = false;
    // Whether earlier transactions are in the batch with it, uncommitted, so that it must be read to its end at once.
    bool shares_batch = false;
    // These two are set in Place::InEarlyPieces.
    std::optional<Frame> early_commit;
    std::optional<EarlyPieces> early_pieces;
  };

  size_t gather_batch();
  bool open_reader();
  std::optional<Frame> next_frame();
  void stop_at(const Frame& frame);
  void check_continuity(const Frame& frame) const;
  void read_frame(const Frame& frame);
  void begin_pieces(const FrameHeader& first);
  void enter(Place place, const FrameHeader& first);
  bool is_oversized() const;
  void watch_open_transaction(Instant::duration idle);
  void pass_aborted_transaction();
  void read_early_commit(const Frame& frame);
  void do_without_pieces(const Frame& frame);
  bool read_early_piece();
  void read_sections(const Frame& frame);
  void read_event(const Event& event);
  void join(const FullScheme& full_scheme);
  void restart_loads();
  void end_transactions(const Frame& frame);

  TargetState& state_;
  StreamQueue& queue_;
  Recipient& recipient_;
  SinkLimits limits_;
  Auditor& auditor_;
  ApplyMemory& memory_;

  Standing standing_;
  Place place_ = Place::BetweenTransactions;
  OpenTransaction open_;

  std::optional<ReadAhead> reader_;
  // A frame that was taken from the reader and has to wait.
  std::optional<Frame> held_back_;
  // The progress after the last frame that was read, which inside a transaction is ahead of the target's.
  std::optional<Progress> read_;
  // Where the epoch of that frame began.
  Fork fork_;
  Instant last_frame_at_;
  BatchFacts last_batch_;
  bool awaits_lost_pieces_ = false;
  EarlyFootprints footprints_;

  SectionDecoder decoder_;
  ParallelApplier parallel_;
  RowApplier rows_;
  EarlyApplier early_;
  ApplyGate gate_;
};

}  // namespace fanlog
