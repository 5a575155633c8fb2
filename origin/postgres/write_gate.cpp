#include "origin/postgres/write_gate.h"

#include "support/error.h"
#include "support/pacing.h"
#include "support/text.h"

namespace fanlog {
namespace {

// A backend that is starting may have read the old default, and shows only by its lock on the database.
constexpr const char* kNowAndStarting = R"(
  select clock_timestamp(), array(
    select pid from pg_locks where locktype = 'object' and classid = 'pg_database'::regclass
      and objid = (select oid from pg_database where datname = current_database())))";

constexpr const char* kCountStarting = R"(
  select count(*) from pg_locks
  where pid = any($1::int[]) and locktype = 'object' and classid = 'pg_database'::regclass)";

constexpr const char* kEndOlderSessions = R"(
  select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and backend_type = 'client backend' and backend_start <= $1::timestamptz
    and pid <> pg_backend_pid() and not starts_with(application_name, 'fanlog_'))";

void change_default(pg::Connection& database, std::string_view verb, std::string_view value,
                    const std::stop_token& stop) {
  const std::string alter = "alter database " + quote_name(database.execute("select current_database()").text());
  database.execute(fmt::format(
      "set local synchronous_commit = local; {0} {1} default_transaction_read_only{2}; {0} {1} fanlog.closed{2}", alter,
      verb, value));
  const pg::Result change = database.execute(kNowAndStarting);
  while (database.execute(kCountStarting, {change.string(0, 1)}).integer() > 0 ||
         database.execute(kEndOlderSessions, {change.string(0, 0)}).rows() > 0) {
    if (!rest(stop, std::chrono::milliseconds(5))) throw Unavailable("interrupted");
  }
}

}  // namespace

void close_to_writes(pg::Connection& database, const std::stop_token& stop) {
  change_default(database, "set", " = on", stop);
}

void open_to_writes(pg::Connection& database, const std::stop_token& stop) {
  change_default(database, "reset", "", stop);
}

bool was_closed(pg::Connection& database) {
  return database.execute("select current_setting('fanlog.closed', true) is not distinct from 'on'").boolean();
}

}  // namespace fanlog
