#include "origin/postgres/writes/lock_patience.h"

#include <algorithm>

namespace fanlog::pg_source {
namespace {

constexpr std::chrono::milliseconds kLongestLockWait{100};
constexpr std::chrono::milliseconds kShortLockWait{2};

}  // namespace

LockPatience::LockPatience(pg::Connection& source)
    : source_(source),
      quarter_(source.execute("select greatest(1, setting::int8 / 4) from pg_settings where name = 'deadlock_timeout'")
                   .integer()) {}

void LockPatience::reset() {
  is_short_ = false;
  unwaited_at_ = std::chrono::steady_clock::now();
}

void LockPatience::reconsider() {
  const auto now = std::chrono::steady_clock::now();
  if (is_short_ || now - unwaited_at_ < quarter_) return;
  unwaited_at_ = now;
  const pg::Result waiters = source_.execute(
      "select from pg_catalog.pg_locks where case when not granted then pg_catalog.pg_backend_pid() = any "
      "(pg_catalog.pg_blocking_pids(pid)) end limit 1");
  if (waiters.rows() == 0) return;
  is_short_ = true;
  source_.execute(setting());
}

std::string LockPatience::setting() const {
  return fmt::format("set local lock_timeout = {}",
                     std::min(quarter_, is_short_ ? kShortLockWait : kLongestLockWait).count());
}

}  // namespace fanlog::pg_source
