// MariaDB tells the place in its log that a snapshot stands for. MySQL does not, and logs a commit before it shows it,
// so there a snapshot is only known to lie between two places. Where that is not enough, it is begun at a moment when
// no commit is under way. On a server that has no such moment, the table's writers are held up for the few round trips
// that it takes to read the log's end and begin the snapshot.

#include "origin/mysql/snapshot/range_snapshot.h"

#include "origin/mysql/capture/log_tracker.h"
#include "origin/mysql/snapshot/placed_snapshot.h"
#include "origin/mysql/snapshot/selection.h"
#include "support/runtime/pacing.h"

namespace fanlog::mysql_source {
namespace {

// The server ends a session that keeps it waiting for so many seconds, so a frozen origin holds nothing for long. A
// load may wait ten minutes for its sinks in a snapshot.
constexpr int kSecondsInSnapshot = 660;
constexpr int kSecondsUnderTableLock = 30;
constexpr int kSecondsUnderBriefLock = 3;
constexpr int kTriesWithoutLock = 20;
constexpr std::chrono::milliseconds kPauseBetweenTries{3};

std::string limit_waits(int seconds) { return fmt::format("set wait_timeout = {0}, net_write_timeout = {0}", seconds); }

// Reading a row takes the lock that keeps DDL away, and fails if the table is newer than the snapshot.
BinlogPlace hold_definition(ReadConnections& connections, const Table& table) {
  connections.reading().execute(fmt::format("select 1 from {} limit 1", sql_name(table)));
  return connections.server().log_end(connections.asking());
}

// New writers overtake a read lock that waits, unless the server has a max_write_lock_count. So it holds nobody up, but
// never comes if their transactions overlap.
BinlogPlace begin_under_brief_lock(ReadConnections& connections, const Table& table) {
  connections.asking().execute(
      fmt::format("lock tables {} read; {}", sql_name(table), limit_waits(kSecondsUnderBriefLock)));
  const BinlogPlace seen = connections.server().log_end(connections.reading());
  connections.reading().execute(kBeginSnapshot);
  // If the server has ended that session meanwhile, this throws, and the snapshot is not used.
  connections.asking().execute("unlock tables; " + limit_waits(kSecondsInSnapshot));
  return seen;
}

BinlogPlace begin_exactly_on_mysql(ReadConnections& connections, const Table& table, const PlaceOf& place_of) {
  for (int tries = 0; tries < kTriesWithoutLock; ++tries) {
    if (const auto seen = begin_snapshot_between_commits(connections.reading(), place_of)) return *seen;
    if (!rest(connections.stop(), kPauseBetweenTries)) throw Unavailable("interrupted");
  }
  return begin_under_brief_lock(connections, table);
}

RangeSnapshot begin_snapshot(ReadConnections& connections, const Table& table, Isolation isolation,
                             BinlogPlace visible) {
  mysql::Connection& reading = connections.reading();
  if (isolation == Isolation::Locked) {
    reading.execute(fmt::format("lock tables {} read; {}", sql_name(table), limit_waits(kSecondsUnderTableLock)));
    const BinlogPlace end = connections.server().log_end(connections.asking());
    return RangeSnapshot{end, end};
  }
  reading.execute(limit_waits(kSecondsInSnapshot));
  const PlaceOf place_of = [&](std::string_view file, uint64_t offset) {
    return connections.server().place_of(connections.asking(), file, offset);
  };
  RangeSnapshot snapshot{.seen = visible};
  if (reading.is_mariadb()) {
    MariadbSnapshot placed = begin_mariadb_snapshot(reading, place_of);
    snapshot.seen = placed.seen;
    snapshot.xa = std::move(placed.xa);
  } else if (isolation == Isolation::Exact) {
    snapshot.seen = begin_exactly_on_mysql(connections, table, place_of);
  } else {
    reading.execute(kBeginSnapshot);
  }
  snapshot.anchor = hold_definition(connections, table);
  return snapshot;
}

}  // namespace

std::optional<RangeSnapshot> try_snapshot(ReadConnections& connections, const Table& table, Isolation isolation,
                                          BinlogPlace visible) {
  try {
    return begin_snapshot(connections, table, isolation, visible);
  } catch (const mysql::SqlError& refusal) {
    end_snapshot(connections);
    if (!refusal.is_about_lock() && refusal.number() != mysql::code::kTableDefinitionChanged) throw;
    return std::nullopt;
  }
}

// A sink can replay only what came after `visible`.
bool confirm_snapshot(ReadConnections& connections, RangeSnapshot& snapshot, Isolation isolation, BinlogPlace visible) {
  if (!snapshot.xa) return true;
  const std::optional<BinlogPlace> doubtful =
      connections.server().tracker().xa_history().first_doubtful_commit(*snapshot.xa, snapshot.seen);
  if (!doubtful) return true;
  snapshot.seen = *doubtful;
  return isolation == Isolation::Bounded && *doubtful >= visible;
}

void begin_plain_snapshot(mysql::Connection& connection) {
  connection.execute(fmt::format("{}; {}", limit_waits(kSecondsInSnapshot), kBeginSnapshot));
}

void end_snapshot(ReadConnections& connections) {
  connections.reading().execute("commit; unlock tables; " + limit_waits(kSecondsInSnapshot));
}

}  // namespace fanlog::mysql_source
