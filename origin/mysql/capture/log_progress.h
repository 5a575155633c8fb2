#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "origin/mysql/capture/held_events.h"
#include "origin/mysql/capture/log_tracker.h"
#include "origin/mysql/capture/stream_position.h"

namespace fanlog::mysql_source {

// Keeps the stream's position as groups go by, and with it the XA transactions that are prepared and undecided. Their
// rows are kept nowhere durable. So a dump begins before the oldest of them, and repeats groups that the stream has.
class LogProgress {
 public:
  // The tracker is told of every position before the caller gets it.
  LogProgress(StreamPosition start, LogTracker& tracker);

  const StreamPosition& at() const { return at_; }
  // Whether the stream has had the group that begins at `place`.
  bool is_repeat(const Gtid& gtid, BinlogPlace place) const;

  // Call these two within the group that prepares or decides the transaction. The second gives null if the transaction
  // was prepared before the stream began.
  void keep_prepared(std::string xid, std::unique_ptr<HeldEvents> events, BinlogPlace place, int64_t time);
  std::unique_ptr<HeldEvents> take_prepared(std::string_view xid);

  void pass_repeat(const Gtid& gtid);
  // Each of these gives the new position, which is valid until the next call.
  const SourcePosition& pass_group(const Gtid& gtid, const Landmark& start, BinlogPlace end, int64_t time);
  // For the log between groups. The place must lie beyond the present one.
  const SourcePosition& move_to(BinlogPlace place);
  // For a commit of the origin's own.
  const SourcePosition& step();

  void note_file(const Landmark& start);
  // That of the last group, in microseconds since 1970.
  int64_t time() const { return time_; }

 private:
  struct Prepared {
    std::string xid;
    std::unique_ptr<HeldEvents> events;
    GtidState before;
    BinlogPlace place;
    int64_t time = 0;
  };

  const SourcePosition& publish();

  LogTracker& tracker_;
  StreamPosition at_;
  SourcePosition written_;
  // The groups that this dump has passed, while they are not all of the stream's.
  std::optional<GtidState> repeated_;
  // The oldest comes first.
  std::list<Prepared> prepared_;
  int64_t time_ = 0;
};

}  // namespace fanlog::mysql_source
