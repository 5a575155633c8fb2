// MariaDB tells the place in its log that a snapshot stands for. MySQL does not, and logs a commit before it shows it,
// so there a snapshot is only known to lie between two places. Where that is not enough and the two differ, the table's
// writers are held up for the few round trips that it takes to read the log's end and begin the snapshot.

#include "origin/mysql/snapshot/range_snapshot.h"

#include "origin/mysql/snapshot/selection.h"

namespace fanlog::mysql_source {
namespace {

constexpr std::string_view kBeginSnapshot = "start transaction with consistent snapshot";
// The server ends a session that keeps it waiting for so many seconds, so a frozen origin holds nothing for long. A
// load may wait ten minutes for its sinks in a snapshot.
constexpr int kSecondsInSnapshot = 660;
constexpr int kSecondsUnderTableLock = 30;
constexpr int kSecondsUnderBriefLock = 3;
constexpr unsigned kTriesBetweenWriteLocks = 3;
// A connection looks at the clock ten times a second, so this ends the wait after 0.2 s.
constexpr std::chrono::milliseconds kPatienceWithWriteLock{50};

std::string limit_waits(int seconds) { return fmt::format("set wait_timeout = {0}, net_write_timeout = {0}", seconds); }

// Reading a row takes the lock that keeps DDL away, and fails if the table is newer than the snapshot.
BinlogPlace hold_definition(ReadConnections& connections, const Table& table) {
  connections.reading().execute(fmt::format("select 1 from {} limit 1", sql_name(table)));
  return connections.server().log_end(connections.asking());
}

RangeSnapshot begin_on_mariadb(ReadConnections& connections, const Table& table) {
  const mysql::Result status =
      connections.reading().execute(fmt::format("{}; show status like 'Binlog\\_snapshot\\_%'", kBeginSnapshot));
  const int file_row = status.text(0, 0).ends_with("file") ? 0 : 1;
  const BinlogPlace seen = connections.server().place_of(connections.asking(), status.text(file_row, 1),
                                                         static_cast<uint64_t>(status.integer(1 - file_row, 1)));
  return {seen, hold_definition(connections, table)};
}

// While a write lock is waited for, the application's statements queue behind it. The server's shortest timeout is a
// second, so the wait is ended sooner by closing a connection that is made for the purpose.
std::unique_ptr<mysql::Connection> try_write_lock(ReadConnections& connections, const Table& table) {
  std::unique_ptr<mysql::Connection> locker = connections.server().connect(connections.stop());
  try {
    locker->execute(limit_waits(kSecondsUnderBriefLock) + ", lock_wait_timeout = 1");
    locker->limit_silence(kPatienceWithWriteLock);
    locker->execute(fmt::format("lock tables {} write", sql_name(table)));
    locker->limit_silence(std::chrono::seconds(kSecondsUnderBriefLock));
    return locker;
  } catch (const Error&) {
    // A read-only server refuses this lock, and the read lock is then the only way.
    locker->kill();
    return nullptr;
  }
}

// New writers overtake a read lock that waits. So it holds nobody up, but never comes if their transactions overlap.
std::optional<RangeSnapshot> begin_under_brief_lock(ReadConnections& connections, const Table& table,
                                                    unsigned failures) {
  std::unique_ptr<mysql::Connection> writing;
  if (failures % (kTriesBetweenWriteLocks + 1) == kTriesBetweenWriteLocks) {
    writing = try_write_lock(connections, table);
    if (!writing) return std::nullopt;
  } else {
    connections.asking().execute(
        fmt::format("lock tables {} read; {}", sql_name(table), limit_waits(kSecondsUnderBriefLock)));
  }
  const BinlogPlace seen = connections.server().log_end(connections.reading());
  connections.reading().execute(kBeginSnapshot);
  // If the server has ended that session meanwhile, this throws, and the snapshot is not used.
  (writing ? *writing : connections.asking()).execute("unlock tables; " + limit_waits(kSecondsInSnapshot));
  return RangeSnapshot{seen, hold_definition(connections, table)};
}

std::optional<RangeSnapshot> begin_snapshot(ReadConnections& connections, const Table& table, Isolation isolation,
                                            BinlogPlace visible, unsigned failures) {
  mysql::Connection& reading = connections.reading();
  if (isolation == Isolation::Locked) {
    reading.execute(fmt::format("lock tables {} read; {}", sql_name(table), limit_waits(kSecondsUnderTableLock)));
    const BinlogPlace end = connections.server().log_end(connections.asking());
    return RangeSnapshot{end, end};
  }
  reading.execute(limit_waits(kSecondsInSnapshot));
  if (reading.is_mariadb()) return begin_on_mariadb(connections, table);
  reading.execute(kBeginSnapshot);
  const RangeSnapshot bounded{visible, hold_definition(connections, table)};
  if (isolation == Isolation::Bounded || bounded.seen == bounded.anchor) return bounded;
  reading.execute("commit");
  return begin_under_brief_lock(connections, table, failures);
}

}  // namespace

std::optional<RangeSnapshot> try_snapshot(ReadConnections& connections, const Table& table, Isolation isolation,
                                          BinlogPlace visible, unsigned failures) {
  try {
    return begin_snapshot(connections, table, isolation, visible, failures);
  } catch (const mysql::SqlError& refusal) {
    end_snapshot(connections);
    if (!refusal.is_about_lock() && refusal.number() != mysql::code::kTableDefinitionChanged) throw;
    return std::nullopt;
  }
}

void end_snapshot(ReadConnections& connections) {
  connections.reading().execute("commit; unlock tables; " + limit_waits(kSecondsInSnapshot));
}

}  // namespace fanlog::mysql_source
