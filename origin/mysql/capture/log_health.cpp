#include "origin/mysql/capture/log_health.h"

#include "origin/mysql/capture/server_settings.h"
#include "origin/mysql/capture/settings.h"
#include "support/runtime/pacing.h"
#include "support/text/units.h"

namespace fanlog::mysql_source {
namespace {

constexpr std::chrono::seconds kReplicaLagThatCounts{60};

// The two servers, and their versions, have different words for the same columns.
std::string_view replica_field(const mysql::Result& status, int row, std::string_view start, std::string_view end) {
  for (int column = 0; column < status.columns(); ++column) {
    const std::string& name = status.fields[static_cast<size_t>(column)].name;
    if (name.starts_with(start) && name.ends_with(end)) return status.text(row, column);
  }
  return {};
}

// Lags count from the source's own commits, so they do not show how far it is behind its primary.
void warn_of_replication(mysql::Connection& connection, std::vector<std::string>& warnings) try {
  const bool has_new_words = connection.server_version() >= 80022;
  const mysql::Result status =
      connection.execute(connection.is_mariadb() ? "show all slaves status"
                                                 : (has_new_words ? "show replica status" : "show slave status"));
  for (int row = 0; row < status.rows(); ++row) {
    const std::chrono::seconds lag(
        value::parse_number<int64_t>(replica_field(status, row, "Seconds_Behind_", "")).value_or(0));
    if (replica_field(status, row, "", "_IO_Running") != "Yes" ||
        replica_field(status, row, "", "_SQL_Running") != "Yes") {
      warnings.emplace_back("the source is a replica that is not replicating, so the sinks lack what it lacks");
    } else if (lag >= kReplicaLagThatCounts) {
      warnings.push_back(fmt::format("the source is a replica that is {} behind its primary, and the sinks with it",
                                     format_duration(lag)));
    }
  }
} catch (const mysql::SqlError& refusal) {
  // On MariaDB this takes the right SLAVE MONITOR, which the origin does not demand.
  if (refusal.number() != mysql::code::kPrivilegeNeeded) throw;
}

}  // namespace

SourceHealth inspect_log(mysql::Connection& connection, const Numbering& numbering,
                         const LogTracker::Progress& progress) {
  const std::vector<LogFile> files = list_log_files(connection);
  const ServerSettings settings(connection);
  SourceHealth health{log_obstacles(connection, connection.url().database),
                      RetainedLog{bytes_beyond(progress.needed, files, numbering)}};
  const std::string_view what =
      progress.is_held_by_xa
          ? "the part of the binary log with a prepared XA transaction, which the origin reads again at a restart,"
          : "the part of the binary log that the origin has yet to read";
  const std::string_view way_out = progress.is_held_by_xa ? "Commit it or roll it back, or raise" : "Raise";

  // The file that is being written is never purged.
  const bool may_be_purged = progress.needed.file < numbering.place_of(files.back().name, 0).file;
  const std::chrono::duration<double> age(progress.needed_time == 0 ? 0 : seconds_since(progress.needed_time));
  if (const auto expiry = settings.log_expiry(); expiry && may_be_purged && 2 * age > *expiry) {
    health.warnings.push_back(
        fmt::format("{} is {} old, and the source purges it after {}. {} binlog_expire_logs_seconds", what,
                    format_duration(age), format_duration(*expiry), way_out));
  }
  if (const std::optional<uint64_t> limit = settings.log_size_limit()) {
    const uint64_t bytes = health.retained_log->bytes;
    health.retained_log->room_bytes = *limit - std::min(*limit, bytes);
    if (bytes > *limit / 2) {
      health.warnings.push_back(fmt::format("{} lies {} back, and the source keeps only {}. {} binlog_space_limit",
                                            what, format_size(bytes), format_size(*limit), way_out));
    }
  }
  warn_of_replication(connection, health.warnings);
  return health;
}

}  // namespace fanlog::mysql_source
