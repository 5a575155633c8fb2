#include "sink/apply/history.h"

namespace fanlog {

void require_same_stream(Epoch applied, Epoch arriving) {
  if (is_same_stream(applied, arriving)) return;
  throw OtherHistory("the target was filled from another stream than the one that arrives now");
}

void require_successor(const Progress& read, const Frame& frame) {
  if (frame.header().previous == read.previous) return;
  throw OtherHistory("frame {} does not follow what the target has applied", frame.header().number);
}

void require_winning_branch(const Position& applied, const Fork& fork) {
  const Remedy save_rows("Save those that you need");
  if (fork.beats(applied.epoch, applied.frame)) {
    throw OtherHistory(
        save_rows,
        "the target followed the losing branch up to position {}, and epoch {:x} forks from it at frame {}, so it may "
        "hold rows that the source lacks",
        to_string(applied), fork.epoch, fork.first);
  }
  // A frame says only where its own epoch began, so nothing is known of the forks before that one.
  if (applied.epoch < fork.epoch && !is_next_epoch(applied.epoch, fork.epoch)) {
    throw OtherHistory(
        save_rows,
        "the stream has forked more than once since position {}, so the target may have followed the losing branch, "
        "and hold rows that the source lacks",
        to_string(applied));
  }
}

void require_cover(const Frame& frame, const Recipient& recipient) {
  if (!frame.covers(recipient.self())) throw Gap("frame {} came without this sink's rows", frame.header().number);
}

}  // namespace fanlog
