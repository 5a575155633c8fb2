#include "origin/postgres/snapshot/table_lock.h"

#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

std::string present_name(pg::Connection& source, const Table& table) {
  const pg::Result found =
      source.execute("select oid::regclass from pg_class where oid = $1", {std::to_string(table.source_id)});
  if (found.rows() == 0) throw Error("it is no longer on the source");
  return found.string();
}

// Returns false if the lock was not to be had in time, or if the name no longer means the table. A lock that was taken
// after a savepoint ends with a rollback to it.
bool lock_in_time(pg::Connection& source, const Table& table, const std::string& name, std::string_view patience) {
  try {
    source.execute(fmt::format(
        "set local lock_timeout = '{}'; lock only {} in access share mode; set local lock_timeout = '500ms'", patience,
        name));
    return source.execute("select $1::regclass::oid", {name}).text() == std::to_string(table.source_id);
  } catch (const pg::SqlError& error) {
    const bool is_renamed = error.sqlstate() == "42P01" || error.sqlstate() == "3F000";
    if (error.sqlstate() != "55P03" && !is_renamed) throw;
    return false;
  }
}

bool is_snapshot_awaited(pg::Connection& source) {
  return source
             .execute(R"(
    select from pg_locks where locktype = 'virtualxid' group by virtualxid
    having bool_or(granted and pid = pg_backend_pid() and mode = 'ExclusiveLock') and bool_or(not granted))")
             .rows() > 0;
}

}  // namespace

// CREATE INDEX CONCURRENTLY on any table may have to outlast a session that waits for a lock, so each wait is short.
std::string begin_and_lock(pg::Connection& source, const Table& table, const std::function<void()>& on_wait) {
  for (;;) {
    std::string name = present_name(source, table);
    source.execute("begin isolation level repeatable read read only; savepoint unlocked");
    if (lock_in_time(source, table, name, "3s")) return name;
    source.execute("rollback");
    if (on_wait) on_wait();
  }
}

// A snapshot cannot be exported under a savepoint.
std::string export_snapshot(pg::Connection& source) {
  return source.execute("release unlocked; select pg_export_snapshot()").string();
}

void begin_in_snapshot(pg::Connection& source, const std::string& snapshot, const Table& table,
                       const std::string& name) {
  try {
    source.execute("begin isolation level repeatable read read only; set transaction snapshot " + quote_text(snapshot));
  } catch (const pg::SqlError& error) {
    throw Unavailable("a further connection cannot share its snapshot: {}", error.what());
  }
  if (!lock_in_time(source, table, name, "500ms")) {
    throw Unavailable("the read of {} gave way to a statement that locks the table", table.name.text());
  }
}

void unlock(pg::Connection& source) { source.execute("rollback to unlocked"); }

// Each wait is shorter than the usual `deadlock_timeout`. The statement that has the table, or is next to get it, may
// itself wait for a CREATE INDEX CONCURRENTLY that waits for this snapshot, and then the read has to go.
std::string lock_again(pg::Connection& source, pg::Connection& present, const Table& table,
                       const std::function<void()>& on_wait) {
  for (;;) {
    std::string name = present_name(present, table);
    if (lock_in_time(source, table, name, "500ms")) return name;
    unlock(source);
    if (is_snapshot_awaited(source)) {
      throw Unavailable("the read of {} gave way to a statement that waits for its snapshot", table.name.text());
    }
    if (on_wait) on_wait();
  }
}

}  // namespace fanlog::pg_source
