#include "relay/queue/early_pieces.h"

#include "support/error.h"

namespace fanlog {

std::optional<Frame> EarlyPieces::next(FrameNumber until) {
  while (next_ < until) {
    std::optional<Frame> frame = reader_->next();
    if (!frame) throw Unavailable("the queue is fetching an open transaction's frames again");
    ++next_;
    if (frame->header().part == Part::Early && frame->header().first_piece == first_piece_) return frame;
  }
  return std::nullopt;
}

}  // namespace fanlog
