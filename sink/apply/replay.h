#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "relay/queue/early_pieces.h"
#include "relay/queue/stream_queue.h"
#include "scheme/frames/seal.h"
#include "scheme/frames/section.h"

namespace fanlog {

// Every transaction before this frame of the live lane has its end in the queue, unless it is an early one.
FrameNumber end_of_whole_transactions(const StreamQueue& queue);

// Says whether the transaction whose first piece is frame `first` was aborted, or nothing if its end has not come yet.
std::optional<bool> was_aborted(StreamQueue& queue, FrameNumber first);

// Whether the transaction whose first piece is frame `first` has its commit in the queue, and has nothing but rows, of
// at most `most_bytes`.
bool is_plain_and_small(StreamQueue& queue, FrameNumber first, size_t most_bytes);

// Reads again what the sink has passed of the live lane, in the order of the commits and without the aborted
// transactions. Loads and audits use it to bring a snapshot up to date.
class Replay {
 public:
  // Both frames are outside transactions.
  Replay(StreamQueue& queue, Recipient& recipient, FrameNumber from, FrameNumber until)
      : queue_(queue),
        recipient_(recipient),
        reader_(queue.read(kLiveLane, from)),
        decoder_(&recipient),
        next_(from),
        until_(until) {}

  bool done() const { return next_ >= until_; }
  bool in_transaction() const { return in_transaction_; }
  FrameNumber next_frame() const { return next_; }
  // This is from the header before `next_frame`, and is 0 before the first read.
  FrameNumber oldest_open() const { return oldest_open_; }
  // Returns the next frame's rows of the tables that are `wanted`.
  std::vector<RowSection> read(const std::function<bool(TableId)>& wanted);

 private:
  std::vector<RowSection> rows_of(const Frame& frame, const std::function<bool(TableId)>& wanted);
  std::vector<RowSection> read_early_piece(const std::function<bool(TableId)>& wanted);
  void pass(const FrameHeader& header);

  StreamQueue& queue_;
  Recipient& recipient_;
  std::unique_ptr<LaneReader> reader_;
  SectionDecoder decoder_;
  FrameNumber next_;
  FrameNumber until_;
  FrameNumber oldest_open_ = 0;
  std::optional<Frame> early_commit_;
  std::optional<EarlyPieces> early_pieces_;
  bool in_transaction_ = false;
  bool aborted_ = false;
};

}  // namespace fanlog
