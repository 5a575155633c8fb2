#include "origin/postgres/promotion/read_only.h"

#include "support/error.h"
#include "support/runtime/pacing.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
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

constexpr const char* kFormerLimit = R"(
  select substring(setting from '^fanlog[.]connection_limit=(.*)')::int from pg_db_role_setting, unnest(setconfig) setting
  where setrole = 0 and setdatabase = (select oid from pg_database where datname = current_database())
    and starts_with(setting, 'fanlog.connection_limit='))";

std::string alter_database(pg::Connection& database) {
  return "alter database " + quote_name(database.execute("select current_database()").text());
}

void change_default(pg::Connection& database, std::string_view verb, std::string_view value,
                    const std::stop_token& stop) {
  const std::string alter = alter_database(database);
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
  admit_sessions(database);
}

void bar_sessions(pg::Connection& database, const std::stop_token& stop) {
  if (database.execute(kFormerLimit).rows() == 0) {
    const pg::Result limit =
        database.execute("select datconnlimit from pg_database where datname = current_database()");
    database.execute(fmt::format(
        "set local synchronous_commit = local; {0} set fanlog.connection_limit = {1}; {0} connection limit 0",
        alter_database(database), limit.integer()));
  }
  close_to_writes(database, stop);
}

void admit_sessions(pg::Connection& database) {
  const pg::Result former = database.execute(kFormerLimit);
  if (former.rows() == 0) return;
  database.execute(
      fmt::format("set local synchronous_commit = local; {0} connection limit {1}; {0} reset fanlog.connection_limit",
                  alter_database(database), former.integer()));
}

bool was_closed(pg::Connection& database) {
  return database.execute("select current_setting('fanlog.closed', true) is not distinct from 'on'").boolean();
}

}  // namespace fanlog::pg_source
