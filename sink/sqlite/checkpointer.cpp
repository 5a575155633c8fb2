#include "sink/sqlite/checkpointer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "sink/sqlite/file_locks.h"
#include "support/text/units.h"

namespace fanlog::sqlite {
namespace {

// The wait lasts for two reads: one until all can be copied, and one until nobody uses the WAL.
constexpr std::chrono::seconds kLongestPatience{16};
constexpr std::chrono::milliseconds kCheckpointNap{5};

std::string reader_text(const ByteLock& lock) {
  if (!lock.holder) return "a reader";
  if (static_cast<pid_t>(lock.holder->pid) == ::getpid()) return "an audit of this sink";
  return fmt::format("a reader with pid {} ({}, user {})", lock.holder->pid, lock.holder->application,
                     lock.holder->role.empty() ? "unknown" : lock.holder->role);
}

}  // namespace

bool Checkpointer::is_due() {
  wal_bytes_ = database_.wal_bytes();
  if (wal_bytes_ < full_bytes_) overflow_.reset();
  return wal_bytes_ >= full_bytes_;
}

// If nothing more could be copied since the last wait, the same reader is still there.
bool Checkpointer::is_worth_waiting(const Database::Checkpoint& state) const {
  return !overflow_ || (state.copied != overflow_->copied_after_wait && wal_bytes_ >= overflow_->next_wait_at_bytes);
}

Database::Checkpoint Checkpointer::wait_for_readers(Database::Checkpoint state) {
  const Steady::time_point start = Steady::now();
  while (state.is_busy && Steady::now() - start < patience_ && !database_.is_interrupted()) {
    std::this_thread::sleep_for(kCheckpointNap);
    state = database_.restart_wal(false);
  }
  const bool gives_up = state.is_busy && patience_ >= kLongestPatience;
  patience_ = std::clamp<Steady::duration>(gives_up ? Steady::duration() : 2 * (Steady::now() - start),
                                           kShortestPatience, kLongestPatience);
  return state;
}

void Checkpointer::checkpoint() {
  // The file is emptied only if it has outgrown its usual size, as writing over it is faster than extending it.
  Database::Checkpoint state = database_.restart_wal(overflow_.has_value());
  const bool waits = state.is_busy && is_worth_waiting(state);
  const Steady::time_point start = Steady::now();
  if (waits) state = wait_for_readers(state);
  if (!state.is_busy) return overflow_.reset();
  if (!overflow_) overflow_ = Overflow{.last = state, .stuck_since = start};
  if (state.copied != overflow_->last.copied) overflow_->stuck_since = start;
  overflow_->last = state;
  if (!waits) return;
  overflow_->copied_after_wait = state.copied;
  overflow_->next_wait_at_bytes = wal_bytes_ + full_bytes_ / 4;
}

std::optional<std::string> Checkpointer::warning() const {
  if (!overflow_) return std::nullopt;
  // A checkpoint stops at the mark of the oldest reader. Those of slot 0 have the mark 0, and keep it from starting.
  for (int slot = 0; slot < kReadSlots; ++slot) {
    const uint32_t mark = database_.read_mark(slot);
    if (mark > static_cast<uint32_t>(overflow_->last.copied) || overflow_->last.copied >= overflow_->last.frames)
      continue;
    const std::optional<ByteLock> lock = find_byte_lock(database_.path(), kFirstReadLockByte + slot);
    if (!lock) continue;
    return fmt::format(
        "{}-wal has grown to {}, and cannot start over until {} ends its transaction, open for over {}",
        database_.path(), format_size(wal_bytes_), reader_text(*lock),
        format_duration(std::chrono::floor<std::chrono::seconds>(Steady::now() - overflow_->stuck_since)));
  }
  return std::nullopt;
}

}  // namespace fanlog::sqlite
