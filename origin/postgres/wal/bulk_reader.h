#pragma once

#include <cstdint>
#include <optional>

#include "origin/postgres/wal/repeated_head.h"
#include "origin/postgres/wal/slot_decoder.h"

namespace fanlog::pg_source {

// The log that the source has written and the live lane lacks.
struct Backlog {
  Lsn end = 0;
  // How many bytes of log before the lane's position a read has to decode again.
  uint64_t redecoding = 0;
};

// Reads a backlog through a function that returns a stretch of the log as one result.
//
// Each such call decodes again from the slot's restart position, and builds its result in a temporary file on the
// source. So the stretches are long, and the walsender takes over when either cost is too high.
//
// A call hands over nothing until its end. So that sinks have work meanwhile, the head of a backlog is read first by
// itself. If that ends inside a large transaction, the next call has to repeat it, and the repeat is passed over.
class BulkReader {
 public:
  explicit BulkReader(SlotDecoder& slot) : slot_(slot) {}

  // Returns the backlog from `read` to `end`, if reading it in bulk is safe and would pay.
  std::optional<Backlog> find_backlog(Lsn read, Lsn end);
  // Reads the next stretch of the backlog. If the source cannot give that, `find_backlog` leaves it to the walsender.
  void read(const Backlog& backlog);
  // Makes the next stretch the first of a new backlog.
  void expect_new_backlog() { is_new_backlog_ = true; }

 private:
  struct Stretch {
    // It is 0 if the stretch has no head that is read first.
    Lsn head_end = 0;
    Lsn end = 0;
    // Whether it reaches the backlog's end. If not, its open transactions may be cut off, and do not travel early.
    bool is_last = false;
    bool has_restart_point = false;
    uint64_t redecoding = 0;
  };

  enum class Outcome : uint8_t { Read, LeftToWalsender, MustBeReadAgain };

  static constexpr Lsn kNever{UINT64_MAX};

  Stretch plan(const Backlog& backlog);
  // These two change the stretch to what they have read.
  Outcome fetch(Stretch& stretch, StreamedTransactions& messages);
  Outcome fetch_or_give_up(Stretch& stretch, StreamedTransactions& messages);
  bool foresees_large_file(const Stretch& stretch);
  // `head` is null if no message will be repeated.
  void peek(Lsn until, RepeatedHead* head, StreamedTransactions& messages);
  void await_room();

  SlotDecoder& slot_;
  bool is_new_backlog_ = true;
  // The log before this is left to the walsender.
  Lsn resumes_at_ = 0;
};

}  // namespace fanlog::pg_source
