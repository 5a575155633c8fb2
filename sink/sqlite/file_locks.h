#pragma once

#include <optional>
#include <string>

#include "relay/control/apply_activity.h"

// Who holds one of SQLite's locks on a database in WAL mode. Those are locks on single bytes of the -shm file, as
// https://www.sqlite.org/walformat.html describes. The kernel tells a holder's process, but not since when it holds.
namespace fanlog::sqlite {

constexpr int kWriteLockByte = 120;
// Each reader shares the lock of one slot, whose mark says how much of the WAL it sees.
constexpr int kFirstReadLockByte = 123;
constexpr int kReadSlots = 5;

struct ByteLock {
  // This is missing for a process that cannot be seen from here, as in another container.
  std::optional<LockHolder> holder;
};

// Returns nothing if the byte is not locked. The database must be open in this process.
std::optional<ByteLock> find_byte_lock(const std::string& database_path, int byte);

}  // namespace fanlog::sqlite
