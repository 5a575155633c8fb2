#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "origin/mysql/capture/xa_history.h"
#include "support/mysql/connection.h"

// Snapshots whose place in the binary log is known without a lock. Each takes one round trip.
namespace fanlog::mysql_source {

inline constexpr std::string_view kBeginSnapshot = "start transaction with consistent snapshot";

using PlaceOf = std::function<BinlogPlace(std::string_view file, uint64_t offset)>;

struct MariadbSnapshot {
  // It sees the log before this place, except perhaps for the XA commits that `XaHistory` finds in the window.
  BinlogPlace seen;
  XaWindow xa;
};

MariadbSnapshot begin_mariadb_snapshot(mysql::Connection& connection, const PlaceOf& place_of);

// For MySQL. It gives the place before which the snapshot sees all, and after which it sees nothing. If any commit was
// under way on the server, it gives nothing and leaves no snapshot open.
std::optional<BinlogPlace> begin_snapshot_between_commits(mysql::Connection& connection, const PlaceOf& place_of);

}  // namespace fanlog::mysql_source
