#include "origin/mysql/capture/replica_watch.h"

#include <algorithm>

#include "scheme/value.h"
#include "support/text/units.h"

namespace fanlog::mysql_source {
namespace {

constexpr std::chrono::seconds kReplicaLagThatCounts{60};

Trouble replica_trouble(Severity severity, std::string cause, std::string remedy) {
  return {Activity::Capture, ReplicaWatch::kSubject, severity, std::move(cause), std::move(remedy)};
}

// The two servers, and their versions, have different words for the same columns.
std::string_view replica_field(const mysql::Result& status, int row, std::string_view start, std::string_view end) {
  for (int column = 0; column < status.columns(); ++column) {
    const std::string& name = status.fields[static_cast<size_t>(column)].name;
    if (name.starts_with(start) && name.ends_with(end)) return status.text(row, column);
  }
  return {};
}

// A replica that was promoted often keeps its settings for the former primary, and so does each of a pair of primaries.
bool takes_own_writes(mysql::Connection& connection) {
  const mysql::Result facts = connection.execute(
      connection.is_mariadb()
          ? "select @@global.read_only, @@gtid_binlog_pos like concat('%-', @@global.server_id, '-%')"
          : "select @@global.read_only, locate(@@server_uuid, @@global.gtid_executed) > 0");
  return !facts.boolean(0, 0) && facts.boolean(0, 1);
}

ReplicaWatch::Finding read_replica_status(mysql::Connection& connection) {
  const bool has_new_words = connection.server_version() >= 80022;
  const mysql::Result status =
      connection.execute(connection.is_mariadb() ? "show all slaves status"
                                                 : (has_new_words ? "show replica status" : "show slave status"));
  constexpr const char* kRemedy =
      "See SHOW REPLICA STATUS there, and run START REPLICA; or RESET REPLICA ALL if it is a primary now";
  ReplicaWatch::Finding finding;
  std::chrono::seconds lag{0};
  for (int row = 0; row < status.rows(); ++row) {
    if (replica_field(status, row, "", "_IO_Running") == "Yes" &&
        replica_field(status, row, "", "_SQL_Running") == "Yes") {
      const auto seconds = value::parse_number<uint32_t>(replica_field(status, row, "Seconds_Behind_", ""));
      lag = std::max(lag, std::chrono::seconds(seconds.value_or(0)));
    } else if (replica_field(status, row, "Last_SQL_Errno", "") == "0" && takes_own_writes(connection)) {
      finding.trouble = replica_trouble(
          Severity::Warning, "the source takes writes, and is also set up as a replica that has stopped", kRemedy);
    } else {
      return {
          std::nullopt,
          replica_trouble(Severity::Error,
                          "the source is a replica that is not replicating, so the sinks lack what it lacks", kRemedy)};
    }
  }
  finding.lag = lag;
  if (lag >= kReplicaLagThatCounts) {
    finding.trouble =
        replica_trouble(Severity::Warning,
                        fmt::format("the source is a replica that is {} behind its primary, and the sinks with it",
                                    format_duration(lag)),
                        "");
  }
  return finding;
}

// Any user may see whether MariaDB has ever replicated, and whether its default connection to a primary runs.
ReplicaWatch::Finding guess_replica_status(mysql::Connection& connection) {
  if (connection.execute("select @@gtid_slave_pos").text().empty() || takes_own_writes(connection)) return {};
  constexpr const char* kRemedy = "GRANT SLAVE MONITOR ON *.* to the origin's user, and restart the origin";
  if (connection.execute("show global status like 'slave\\_running'").boolean(0, 1)) {
    return {.trouble = replica_trouble(Severity::Warning,
                                       "the source is a replica, and lags leave out how far it is behind its primary",
                                       kRemedy)};
  }
  return {std::nullopt,
          replica_trouble(Severity::Error, "the source seems to be a replica that is not replicating",
                          fmt::format("Run START REPLICA there. If it runs, or is a primary now, {}", kRemedy))};
}

}  // namespace

ReplicaWatch::Finding ReplicaWatch::look(mysql::Connection& connection) {
  try {
    if (!is_denied_) return read_replica_status(connection);
  } catch (const mysql::SqlError& refusal) {
    if (refusal.number() != mysql::code::kPrivilegeNeeded || !connection.is_mariadb()) throw;
    is_denied_ = true;
  }
  return guess_replica_status(connection);
}

}  // namespace fanlog::mysql_source
