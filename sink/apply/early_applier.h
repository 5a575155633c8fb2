#pragma once

#include <map>
#include <memory>

#include "relay/queue/early_pieces.h"
#include "scheme/frames/seal.h"
#include "scheme/frames/section.h"
#include "sink/context.h"

namespace fanlog {

// Applies transactions that are still open on the source, each in a side transaction of the target.
//
// It is only a head start. A piece is applied after all that the lane has before it is committed, so it finds its rows
// as the source did. At any error, conflict or wait for a lock the side transaction is dropped, and the live applier
// applies that transaction at its commit. Each is tried once.
class EarlyApplier {
 public:
  // `untried_from` belongs to the caller, so that it survives a rollback and no transaction is tried twice.
  EarlyApplier(const SinkContext& context, FrameNumber& untried_from)
      : state_(context.state), queue_(context.queue), recipient_(context.recipient), untried_from_(untried_from) {}

  // Applies a few pieces from before the target's position, between its transactions. Returns false if there was none.
  bool work();
  // Takes an EarlyCommit, between the target's transactions. Returns false if the transaction has yet to be applied.
  bool commit(const Frame& frame);
  // Drops the side transactions that are not open after this frame.
  void keep_open_ones(const FrameHeader& header);
  void drop_all() { open_.clear(); }

  bool is_active() const { return !open_.empty(); }
  bool applies(FrameNumber first_piece) const { return open_.contains(first_piece); }
  // The oldest frame that a side transaction has yet to read, or kNoFrame.
  FrameNumber first_unread() const;

 private:
  struct Open {
    std::unique_ptr<SideTransaction> side;
    EarlyPieces pieces;
    SectionDecoder decoder;
  };

  enum class Outcome { Applied, NoPiece, Failed };

  void begin_new_ones(FrameNumber position);
  Outcome apply_piece(Open& open, FrameNumber until);
  void apply_section(Open& open, const RowSection& section);

  TargetState& state_;
  StreamQueue& queue_;
  Recipient& recipient_;
  FrameNumber& untried_from_;
  // The key is a transaction's first piece.
  std::map<FrameNumber, Open> open_;
};

}  // namespace fanlog
