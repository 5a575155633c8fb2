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
  uint64_t mean_transaction_bytes = 0;
};

// Reads a backlog through a function that returns a stretch of the log as one result.
//
// Each such call decodes again from the slot's restart position, and builds its result in a temporary file on the
// source. So the stretches grow with that distance, and the walsender takes over when either cost is too high.
class BulkReader {
 public:
  static constexpr uint64_t kLeastBacklog = uint64_t{4} << 20U;

  explicit BulkReader(SlotDecoder& slot) : slot_(slot) {}

  // Returns the backlog from `read` to `end`, if reading it in bulk is safe and would pay.
  std::optional<Backlog> find_backlog(Lsn read, Lsn end);
  // Reads the next stretch of the backlog. If the source cannot give that, `find_backlog` leaves it to the walsender.
  void read(const Backlog& backlog);
  // Makes the next stretch the first of a new backlog.
  void start_small() { stretch_bytes_ = 0; }

 private:
  struct Stretch {
    enum class Kind : uint8_t {
      // More of the backlog follows, so its open transactions may be cut off, and do not travel early.
      Partial,
      // It reaches the backlog's end.
      Last,
      // It is a whole, large backlog. Sinks would idle until its end, so its head is read first by itself.
      WholeWithHeadFirst,
    };

    Kind kind = Kind::Partial;
    Lsn end = 0;
    uint64_t redecoding = 0;
  };

  enum class Outcome : uint8_t { Read, LeftToWalsender, MustBeReadAgain };

  static constexpr Lsn kNever{UINT64_MAX};

  Stretch plan(const Backlog& backlog);
  Outcome fetch(const Stretch& stretch, StreamedTransactions& messages);
  Outcome fetch_or_give_up(const Stretch& stretch, StreamedTransactions& messages);
  void peek(Lsn until, RepeatedHead& head, StreamedTransactions& messages);
  void await_room();

  SlotDecoder& slot_;
  // The length of the last stretch of this backlog, or 0 before the first.
  uint64_t stretch_bytes_ = 0;
  // The log before this is left to the walsender.
  Lsn resumes_at_ = 0;
};

}  // namespace fanlog::pg_source
