#include "sink/postgres/locks/lock_views.h"

#include <algorithm>

namespace fanlog::pg {
namespace {

const std::string kLocks = R"(
  with locks as materialized (
    select *, row(locktype, database, relation, page, tuple, virtualxid, transactionid, classid, objid, objsubid)::text
              as object
    from pg_locks))";

// A backend that waits for a row waits for the transaction that wrote it, and holds the row's tuple lock meanwhile.
const std::string kWait = kLocks + R"(
  select case when locktype = 'relation' then mode || ' on ' || name
              when locktype in ('transactionid', 'tuple') then 'a row lock' || coalesce(' in ' || name, '')
              when locktype = 'advisory' then 'an advisory lock'
              when locktype = 'object' then mode || ' on ' || coalesce(pg_describe_object(classid, objid, 0), 'an object')
              else format('a lock of the type %s', locktype) end,
         name,
         nullif(array(select virtualtransaction || object from locks b
                      where b.object = w.object and coalesce(b.pid, 0) = any (pids)), '{}'),
         (select (1000 * extract(epoch from now() - min(waitstart)))::int8 from locks q
          where case when not q.granted and q.locktype = 'relation' then $1::int = any (pg_blocking_pids(q.pid)) end)
  from locks w, pg_blocking_pids($1::int) as pids,
       lateral (select coalesce(w.relation, (select min(relation) from locks where pid = w.pid and locktype = 'tuple'))
                       ::regclass::text) as locked (name)
  where pid = $1::int and not granted)";

// A prepared transaction has no pid. It is known by the lock on its own id.
const std::string kBlockers = kLocks + R"(
  select distinct coalesce(l.pid, 0), coalesce(usename, owner), coalesce(application_name, gid),
         (1000 * extract(epoch from now() - coalesce(xact_start, prepared)))::int8,
         a.pid is not null and usesysid is null
  from locks l
  left join pg_stat_activity a on a.pid = l.pid
  left join (locks own join pg_prepared_xacts on transaction = own.transactionid and own.pid is null)
         on l.pid is null and own.virtualtransaction = l.virtualtransaction
  where l.virtualtransaction || l.object = any ($1::text[])
  order by 4 desc nulls last, 1)";

double seconds_in(const Result& found, int row, int column) {
  return static_cast<double>(std::max<int64_t>(0, found.integer(row, column))) / 1e3;
}

}  // namespace

std::optional<SeenWait> find_wait(Connection& connection, const std::string& pid) {
  // This is much cheaper than a read of pg_locks, and most long statements wait for nothing.
  if (!connection.execute("select pg_blocking_pids($1::int) <> '{}'", {pid}).boolean()) return std::nullopt;
  enum { kLock, kTable, kInTheWay, kQueued };
  const Result found = connection.execute(kWait, {pid});
  if (found.rows() == 0) return std::nullopt;
  return SeenWait{found.string(0, kLock), found.string(0, kTable), found.string(0, kInTheWay),
                  found.is_null(0, kQueued) ? 0 : seconds_in(found, 0, kQueued)};
}

std::vector<Blocker> find_blockers(Connection& connection, const std::string& blockers) {
  if (blockers.empty()) return {};
  enum { kPid, kRole, kApplication, kAge, kHasNoRole };
  const Result found = connection.execute(kBlockers, {blockers});
  std::vector<Blocker> all;
  for (int row = 0; row < found.rows(); ++row) {
    Blocker& blocker = all.emplace_back();
    blocker.is_autovacuum = found.boolean(row, kHasNoRole);
    blocker.holder = {static_cast<uint32_t>(found.integer(row, kPid)), found.string(row, kRole),
                      blocker.is_autovacuum ? "autovacuum" : found.string(row, kApplication)};
    if (!found.is_null(row, kAge)) blocker.holder.transaction_seconds = seconds_in(found, row, kAge);
  }
  return all;
}

}  // namespace fanlog::pg
