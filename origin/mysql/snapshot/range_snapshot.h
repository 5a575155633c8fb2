#pragma once

#include <optional>

#include "origin/mysql/capture/xa_history.h"
#include "origin/mysql/snapshot/read_connections.h"

namespace fanlog::mysql_source {

// What a range of a table is read under, in terms of the binary log.
struct RangeSnapshot {
  // The read sees every change of the table before this place. An exact one sees none after it.
  BinlogPlace seen;
  // It sees nothing after this place, and no DDL of the table can come after it until the range ends.
  BinlogPlace anchor;
  // Only MariaDB's snapshots have this.
  std::optional<XaWindow> xa;
};

enum class Isolation : uint8_t {
  // A later replay of the log puts the rows right, so the read may see some changes after `seen`.
  Bounded,
  Exact,
  // The table's engine has no snapshots, so its writers wait until the range ends.
  Locked,
};

// Begins a range on the reading connection. It gives nothing, and holds nothing, if a lock or DDL was in its way.
// `visible` is from `await_capture`.
std::optional<RangeSnapshot> try_snapshot(ReadConnections& connections, const Table& table, Isolation isolation,
                                          BinlogPlace visible);

// Call it once capture has passed the anchor. If the snapshot may lack an XA commit, this moves `seen` back before
// that, or returns false if the range must begin again.
bool confirm_snapshot(ReadConnections& connections, RangeSnapshot& snapshot, Isolation isolation, BinlogPlace visible);

void end_snapshot(ReadConnections& connections);

// Begins a snapshot on a further connection, and takes no lock.
void begin_plain_snapshot(mysql::Connection& connection);

}  // namespace fanlog::mysql_source
