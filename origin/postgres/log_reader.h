#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "origin/postgres/pgoutput.h"
#include "origin/postgres/shared.h"
#include "support/postgres.h"

namespace fanlog {

// Reads the slot into the live lane.
//
// A walsender makes one send a message, which is several times slower than the decoding itself. So a backlog is read
// in bulk, through a function that returns a stretch of the log as one result. Each such call decodes again from the
// slot's restart position, so the stretches grow with that distance, and the walsender takes over when it is too long.
// The slot moves only to what the queue has synced.
class LogReader {
 public:
  // `source` holds the origin's lock.
  LogReader(OriginShared& shared, pg::Connection& source, std::stop_token stop);

  // Returns on a stop. After an exception the lane may have an open transaction.
  void run();

 private:
  Lsn position() const { return to_lsn(live_.lane().source_position()); }
  // The end of the next stretch if a bulk read would pay, else 0.
  Lsn plan_bulk_read(Lsn least_backlog);
  void read_bulk(Lsn until);
  // Returns when it has fallen far enough behind for a bulk read.
  void stream();
  // Leaves the log on the source while the queue is full. `walsender` is null in a bulk read.
  void await_room(pg::Connection* walsender);
  bool read_stream_message(std::string_view message);
  void sync_and_confirm(pg::Connection& walsender, bool with_idle_progress);

  OriginShared& shared_;
  LiveWriter& live_;
  pg::Connection& source_;
  std::stop_token stop_;
  PgOutput decoder_;
  bool may_read_in_bulk_ = true;
  Lsn stretch_ = 0;
};

}  // namespace fanlog
