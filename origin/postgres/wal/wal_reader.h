#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "origin/postgres/shared.h"
#include "origin/postgres/wal/pgoutput.h"
#include "origin/postgres/wal/repeated_head.h"
#include "origin/postgres/wal/streamed_transactions.h"
#include "support/postgres/connection.h"

namespace fanlog {

// Reads the slot into the live lane.
//
// A walsender makes one send a message, which is several times slower than the decoding itself. So a backlog is read
// in bulk, through a function that returns a stretch of the log as one result. Each such call decodes again from the
// slot's restart position, so the stretches grow with that distance, and the walsender takes over when it is too long.
// The slot moves only to what the queue has synced.
class WalReader {
 public:
  // `source` holds the origin's lock.
  WalReader(OriginShared& shared, pg::Connection& source, std::stop_token stop);

  // Returns on a stop. After an exception the lane may have an open transaction.
  void run();

 private:
  Lsn position() const { return to_lsn(live_.lane().source_position()); }
  // The end of the next stretch if a bulk read would pay, else 0.
  Lsn plan_bulk_read(uint64_t least_backlog);
  void read_bulk(Lsn until);
  void peek(Lsn until, RepeatedHead& head);
  std::string decoding_memory() const;
  pg::Connection& second();
  // Around each walsender and bulk read, as each sends the open transactions from their start.
  void begin_reading();
  void end_reading();
  // Returns when it has fallen far enough behind for a bulk read.
  void stream();
  // Leaves the log on the source while the queue is full. `walsender` is null in a bulk read.
  void await_room(pg::Connection* walsender);
  pg::Connection start_walsender(bool as_stored = false);
  // Returns on a stop, or once the row has been skipped.
  void meet_unsendable_row(const pg::SqlError& refusal);
  // Until the walsender has no more for now or a frame is full. Returns how many there were.
  size_t read_messages(pg::Connection& walsender);
  void read_stream_message(std::string_view message);
  bool is_at_rest() const { return !open_ || open_->is_at_rest(); }
  // Unless the answer is `due`, it is left out if it has no news: the walsender would only ask again.
  void sync_and_confirm(pg::Connection& walsender, bool with_idle_progress, bool due = true);
  // Returns how long to wait for the walsender's next message.
  std::chrono::milliseconds await_copies();

  OriginShared& shared_;
  LiveWriter& live_;
  pg::Connection& source_;
  std::stop_token stop_;
  PgOutput decoder_;
  // For questions while the first connection is busy with a bulk read.
  std::optional<pg::Connection> second_;
  // Of the present read.
  std::optional<StreamedTransactions> open_;
  Lsn decoded_ = 0;
  Lsn confirmed_ = 0;
  bool answer_due_ = false;
  bool synchronous_ = false;
  // Whether the last look at the walsender left nothing waiting.
  bool drained_ = false;
  bool may_read_in_bulk_ = true;
  // The backlog before this is too large for a temporary file.
  Lsn streams_until_ = 0;
  // How much of the log before the planned stretch is decoded again.
  uint64_t redecoding_ = 0;
  bool left_open_ = false;
  bool stretch_reaches_end_ = false;
  bool reads_head_first_ = false;
  uint64_t stretch_ = 0;
};

}  // namespace fanlog
