#include "origin/mysql/snapshot/lock_watch.h"

#include "origin/mysql/snapshot/selection.h"

namespace fanlog::mysql_source {
namespace {

constexpr std::chrono::milliseconds kTimeBetweenLooks{200};
constexpr unsigned kStatementTimedOut = 3024;

}  // namespace

LockWatch::LockWatch(const Table& table, mysql::Connection& connection, std::chrono::milliseconds grace)
    : table_(table), connection_(connection), grace_(grace), next_look_(steady_now() + kTimeBetweenLooks) {}

// Seeing other sessions takes the PROCESS privilege. So this tries whether a new reader would have to queue.
bool LockWatch::is_awaited() {
  try {
    connection_.execute(fmt::format("{} 1 from {} limit 0",
                                    connection_.is_mariadb() ? "set statement lock_wait_timeout = 0 for select"
                                                             : "select /*+ MAX_EXECUTION_TIME(200) */",
                                    sql_name(table_)));
    return false;
  } catch (const mysql::SqlError& refusal) {
    if (!refusal.is_about_lock() && refusal.number() != kStatementTimedOut) throw;
    return true;
  }
}

void LockWatch::give_way() {
  if (steady_now() < next_look_) return;
  const bool is_in_the_way = is_awaited();
  next_look_ = steady_now() + kTimeBetweenLooks;
  if (!is_in_the_way) return awaited_since_.reset();
  if (!awaited_since_) awaited_since_ = steady_now();
  if (steady_now() < *awaited_since_ + grace_) return;
  throw Unavailable("the read of {} gave way to a statement that locks the table", table_.name.text());
}

}  // namespace fanlog::mysql_source
