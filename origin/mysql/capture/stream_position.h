#pragma once

#include <cstdint>
#include <optional>

#include "origin/mysql/binlog/gtid.h"
#include "origin/mysql/binlog/log_event.h"
#include "origin/mysql/capture/server_log.h"

namespace fanlog::mysql_source {

// An event that capture has read. A log that was reset or restored soon has the same places and GTIDs again, but not
// the same event there.
struct Landmark {
  // The event must begin a file or a group.
  static Landmark of(const LogEvent& event, BinlogPlace place);

  bool exists() const { return place.offset != 0; }

  BinlogPlace place;
  uint32_t fingerprint = 0;
};

// A position of the live lane. It is all that an origin needs in order to go on, on this server or on another.
struct StreamPosition {
  // Throws an Error unless `write` made the position.
  static StreamPosition read(const SourcePosition& position);

  // Replaces `position`, whose memory is used again.
  void write(SourcePosition& position) const;
  SourcePosition written() const;

  // A dump must give the transactions after these.
  const GtidState& dump_after() const { return before_prepared ? *before_prepared : passed; }

  BinlogPlace place;
  // Counts the origin's own commits at this place, so that each has a position of its own.
  uint32_t step = 0;
  Numbering numbering;
  Landmark landmark;
  // The groups that capture has read.
  GtidState passed;
  // Those before the oldest XA transaction that is prepared and undecided, whose rows must be read again at a restart.
  std::optional<GtidState> before_prepared;
};

}  // namespace fanlog::mysql_source
