#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "relay/queue/stream_queue.h"
#include "scheme/frames/seal.h"
#include "scheme/frames/section.h"
#include "support/runtime/threads.h"

namespace fanlog {

// Reads a lane in order. While its user waits for the target, it can read and decode the next frames on a thread of its
// own. That is only a head start: it leaves alone whatever is unusual, such as a section that spans frames.
class ReadAhead {
 public:
  ReadAhead(std::unique_ptr<LaneReader> reader, Recipient recipient)
      : reader_(std::move(reader)), recipient_(std::move(recipient)) {}

  // Works in the background until the next call of `next`, or until it holds about `most_bytes`.
  void start(size_t most_bytes);

  // Works like LaneReader::next.
  std::optional<Frame> next();
  // Hands out a section of the frame that `next` gave last, if it was decoded ahead.
  std::optional<RowSection> take_rows(const Frame& frame, size_t index);

 private:
  struct Decoded {
    Frame frame;
    // By the section's index. There are none beyond the first that could not be decoded.
    std::vector<std::optional<RowSection>> rows;
    size_t bytes = 0;
  };

  void work(const std::stop_token& stop, size_t most_bytes);
  bool decode(Decoded& decoded);

  std::unique_ptr<LaneReader> reader_;
  Recipient recipient_;
  std::deque<Decoded> ahead_;
  size_t bytes_ = 0;
  // What reading the frame after those has thrown.
  std::exception_ptr failure_;
  std::optional<Decoded> present_;
  // This member comes last, so that the thread ends before the others are destroyed.
  std::optional<Thread> thread_;
};

}  // namespace fanlog
