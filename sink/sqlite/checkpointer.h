#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "sink/sqlite/database.h"

namespace fanlog::sqlite {

// Keeps the WAL within its size.
//
// SQLite starts the WAL over only at a moment when no reader uses it. If reads overlap and writes go on, there is no
// such moment. So once the WAL is full, the sink stops writing until the present readers are done: those that begin
// after a complete checkpoint read only the main file. No reader ever waits for that. A long reader is not waited for,
// and is named in a warning.
class Checkpointer {
 public:
  // A page that many commits write is copied once a checkpoint, so checkpoints are far apart.
  static constexpr uint64_t kFullWalBytes = uint64_t{256} << 20U;

  // `database` must outlive this object.
  explicit Checkpointer(Database& database, uint64_t full_bytes = kFullWalBytes)
      : database_(database), full_bytes_(full_bytes) {}

  // Whether the last commit has left the WAL full, so that `checkpoint` is to be called before the next transaction.
  bool is_due();
  void checkpoint();
  // Names the reader that keeps a full WAL from starting over, for as long as there is one.
  std::optional<std::string> warning() const;

 private:
  using Steady = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kShortestPatience{2};

  // The WAL is full, and waiting has not helped.
  struct Overflow {
    Database::Checkpoint last;
    // How many frames were copied after the last wait, and since when no more could be.
    int copied_after_wait = 0;
    Steady::time_point stuck_since;
    uint64_t next_wait_at_bytes = 0;
  };

  bool is_worth_waiting(const Database::Checkpoint& state) const;
  Database::Checkpoint wait_for_readers(Database::Checkpoint state);

  Database& database_;
  uint64_t full_bytes_;
  uint64_t wal_bytes_ = 0;
  Steady::duration patience_ = kShortestPatience;
  std::optional<Overflow> overflow_;
};

}  // namespace fanlog::sqlite
