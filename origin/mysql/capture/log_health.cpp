#include "origin/mysql/capture/log_health.h"

#include "origin/mysql/capture/server_settings.h"
#include "origin/mysql/capture/settings.h"
#include "support/runtime/pacing.h"
#include "support/text/units.h"

namespace fanlog::mysql_source {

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
  return health;
}

}  // namespace fanlog::mysql_source
