#include "origin/mysql/snapshot/placed_snapshot.h"

#include "origin/mysql/binlog/group_events.h"
#include "origin/mysql/capture/server_log.h"

namespace fanlog::mysql_source {

// Outside a snapshot, the status gives the place that a new one would have.
MariadbSnapshot begin_mariadb_snapshot(mysql::Connection& connection, const PlaceOf& place_of) {
  const std::vector<mysql::Result> results = connection.execute_each(
      fmt::format("{0}; xa recover; {1}; {0}", "show status like 'Binlog\\_snapshot\\_%'", kBeginSnapshot));
  const auto place_in_status = [&](const mysql::Result& status) {
    const int file_row = status.text(0, 0).ends_with("file") ? 0 : 1;
    return place_of(status.text(file_row, 1), static_cast<uint64_t>(status.integer(1 - file_row, 1)));
  };
  MariadbSnapshot snapshot{place_in_status(results.at(3)), {place_in_status(results[0])}};
  const mysql::Result& prepared = results[1];
  for (int row = 0; row < prepared.rows(); ++row) {
    const std::string_view name = prepared.text(row, 3);
    const size_t global_size = std::min(name.size(), static_cast<size_t>(prepared.integer(row, 1)));
    snapshot.xa.prepared.insert(
        xid_text(name.substr(0, global_size), name.substr(global_size), prepared.integer(row, 0)));
  }
  return snapshot;
}

// A transaction owns its GTID from before it is logged until after it is visible.
std::optional<BinlogPlace> begin_snapshot_between_commits(mysql::Connection& connection, const PlaceOf& place_of) {
  const std::vector<mysql::Result> results = connection.execute_each(
      fmt::format("{0}; select @@global.gtid_owned; {1}; {0}", log_status_query(connection), kBeginSnapshot));
  const mysql::Result& before = results.at(0);
  const mysql::Result& after = results.at(3);
  if (results[1].text().empty() && before.text(0, 0) == after.text(0, 0) && before.text(0, 1) == after.text(0, 1)) {
    return place_of(after.text(0, 0), static_cast<uint64_t>(after.integer(0, 1)));
  }
  connection.execute("commit");
  return std::nullopt;
}

}  // namespace fanlog::mysql_source
