#include "origin/postgres/snapshot/lock_watch.h"

#include <utility>

namespace fanlog::pg_source {

LockWatch::LockWatch(std::string table, std::string process, std::function<pg::Connection&()> connection,
                     std::chrono::milliseconds grace)
    : table_(std::move(table)), process_(std::move(process)), connection_(std::move(connection)), grace_(grace) {
  look_.due();
}

void LockWatch::give_way() {
  if (!look_.due()) return;
  // The read has locks on the table's indexes too. CREATE INDEX CONCURRENTLY waits for its snapshot instead, and holds
  // nobody up meanwhile.
  const pg::Result waiting = connection_().execute(R"(
    select from pg_locks where locktype = 'relation' group by database, relation
    having bool_or(granted and pid = $1) and bool_or(not granted and mode = 'AccessExclusiveLock'))",
                                                   {process_});
  if (waiting.rows() == 0) return awaited_since_.reset();
  if (!awaited_since_) awaited_since_ = steady_now();
  if (steady_now() < *awaited_since_ + grace_) return;
  throw Unavailable("the read of {} gave way to a statement that locks the table", table_);
}

}  // namespace fanlog::pg_source
