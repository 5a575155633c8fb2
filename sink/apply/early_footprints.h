#pragma once

#include <map>
#include <optional>
#include <set>

#include "scheme/frames/frame.h"
#include "scheme/frames/seal.h"

namespace fanlog {

// Remembers which of a sink's tables each open early transaction has changed. If its pieces are no longer to be had
// when it commits, only those tables need a load.
class EarlyFootprints {
 public:
  // Call it with every live frame in order, and for an EarlyCommit only after asking `tables_of`.
  void note(const Frame& frame, Recipient& recipient);

  // Nothing if the transaction began before the first frame that was noted.
  std::optional<std::set<TableId>> tables_of(FrameNumber first_piece) const;
  // The first piece of the oldest open transaction that begins at or after `frame`. It is kNoFrame if there is none,
  // and `frame` until a frame was noted.
  FrameNumber first_open_from(FrameNumber frame) const;

 private:
  // The key is a transaction's first piece.
  std::map<FrameNumber, std::optional<std::set<TableId>>> open_;
  bool has_noted_ = false;
};

}  // namespace fanlog
