#pragma once

#include <map>
#include <memory>

#include "relay/queue/early_pieces.h"
#include "scheme/frames/seal.h"
#include "scheme/frames/section.h"
#include "sink/target_state.h"

namespace fanlog {

// Applies transactions that are still open on the source, each in a side transaction of the target.
//
// It is only a head start. A piece is applied after all that the lane has before it is committed, so it finds its rows
// as the source did. At any error, conflict or wait for a lock the side transaction is dropped, and the live applier
// applies that transaction at its commit. Each is tried once.
class EarlyApplier {
 public:
  // `untried_from` outlives the connection to the target.
  EarlyApplier(TargetState& target_state, StreamQueue& queue, Recipient& recipient, FrameNumber& untried_from)
      : target_state_(target_state), queue_(queue), recipient_(recipient), untried_from_(untried_from) {}

  // Between the target's transactions: applies a few pieces from before its position. False if there was none.
  bool work();
  // Between the target's transactions, at an EarlyCommit. False if the transaction has yet to be applied.
  bool commit(const Frame& frame);
  // Drops those that are not open after this frame.
  void keep_open_ones(const FrameHeader& header);

  bool is_active() const { return !open_.empty(); }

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

  TargetState& target_state_;
  StreamQueue& queue_;
  Recipient& recipient_;
  FrameNumber& untried_from_;
  // By first piece.
  std::map<FrameNumber, Open> open_;
};

}  // namespace fanlog
