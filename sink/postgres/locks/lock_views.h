#pragma once

#include <optional>
#include <string>
#include <vector>

#include "relay/control/apply_activity.h"
#include "support/postgres/connection.h"

// What pg_locks and pg_stat_activity tell of a wait. Any role may read them, but sees the age of another role's
// transaction only as a member of pg_read_all_stats.
namespace fanlog::pg {

struct SeenWait {
  // The lock in words, and its table if that is known.
  std::string lock;
  std::string table;
  // Names the locks that are in the way, each with its transaction. Only `find_blockers` understands it.
  std::string blockers;
  // For how long another session has been waiting for a table's lock because of this one.
  double queued_seconds = 0;
};

// Returns nothing unless the backend waits for a lock.
std::optional<SeenWait> find_wait(Connection& connection, const std::string& pid);

struct Blocker {
  LockHolder holder;
  bool is_autovacuum = false;
};

// Returns those that still hold or await their locks, the oldest transaction first.
std::vector<Blocker> find_blockers(Connection& connection, const std::string& blockers);

}  // namespace fanlog::pg
