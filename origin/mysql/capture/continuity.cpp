#include "origin/mysql/capture/continuity.h"

#include <algorithm>

#include "origin/mysql/binlog/group_events.h"
#include "origin/mysql/capture/dump.h"

namespace fanlog::mysql_source {
namespace {

std::optional<LogFile> file_at(BinlogPlace place, const std::vector<LogFile>& files, const Numbering& numbering) {
  const auto found = std::ranges::find_if(
      files, [&](const LogFile& file) { return numbering.place_of(file.name, 0).file == place.file; });
  return found == files.end() ? std::nullopt : std::optional(*found);
}

LogEvent next_event(Dump& dump) {
  const std::optional<LogEvent> event = dump.poll(std::chrono::seconds(12));
  if (!event) throw Unavailable("it does not send its binary log");
  return *event;
}

// A dump begins with the file's name and its first event, wherever it was asked to begin.
bool has_landmark(Dump dump, const Landmark& landmark) try {
  constexpr uint64_t kStartOfFile = 4;
  LogEvent event = next_event(dump);
  while (event.type != EventType::FormatDescription) event = next_event(dump);
  if (landmark.place.offset != kStartOfFile) {
    event = next_event(dump);
    if (event.type == EventType::StartEncryption) event = next_event(dump);
    if (!starts_group(event.type)) return false;
  }
  return Landmark::of(event, landmark.place).fingerprint == landmark.fingerprint;
} catch (const mysql::SqlError& refusal) {
  // The offset lies within another event.
  if (refusal.number() != mysql::code::kBinlogUnreadable) throw;
  return false;
}

}  // namespace

std::string find_rewritten_log(mysql::Connection& connection, const StreamPosition& at,
                               const std::function<std::unique_ptr<mysql::Connection>()>& connect) {
  constexpr std::string_view kCauses = "as after a reset, a restored backup or a crash without sync_binlog";
  const std::vector<LogFile> files = list_log_files(connection);
  const std::optional<LogFile> last_read = file_at(at.place, files, at.numbering);
  const bool is_purged = at.place.file < at.numbering.place_of(files.front().name, 0).file;
  if (is_purged) {
    const std::string missing = missing_gtids(connection, at.passed);
    return missing.empty() ? "" : fmt::format("it no longer has the transactions {}, {}", missing, kCauses);
  }
  if (!last_read || last_read->size < at.place.offset) {
    return fmt::format("its binary log ends before the place that the origin had read to, {}", kCauses);
  }
  const Landmark& landmark = at.landmark;
  const std::optional<LogFile> file = file_at(landmark.place, files, at.numbering);
  if (!landmark.exists() || !file || landmark.place.offset > UINT32_MAX) return "";
  if (has_landmark(Dump::from(connect(), file->name, static_cast<uint32_t>(landmark.place.offset)), landmark))
    return "";
  // The file may have been purged meanwhile.
  if (!file_at(landmark.place, list_log_files(connection), at.numbering)) return "";
  return fmt::format("its binary log has another event at {}:{} than the origin read there, {}", file->name,
                     landmark.place.offset, kCauses);
}

std::string describe_purge(const StreamPosition& at, const mysql::SqlError& refusal) {
  return fmt::format("it cannot give its binary log after the GTIDs \"{}\", which it may have purged ({})",
                     at.dump_after().text(), refusal.cause());
}

// The server looks for the GTIDs before it sends a file's first event.
std::string find_purged_log(std::unique_ptr<mysql::Connection> connection, const StreamPosition& at) try {
  Dump dump = Dump::after(std::move(connection), at.dump_after());
  while (next_event(dump).type != EventType::FormatDescription) {
  }
  return "";
} catch (const mysql::SqlError& refusal) {
  if (refusal.number() != mysql::code::kBinlogUnreadable) throw;
  return describe_purge(at, refusal);
}

std::string source_identity(const mysql::Connection& connection) {
  return fmt::format("{} {}", connection.is_mariadb() ? "mariadb" : "mysql", connection.url().database);
}

std::string find_missing_history(mysql::Connection& connection, const StreamPosition& at) {
  if (at.passed.empty()) {
    return fmt::format(
        "{} is another server than the one that the stream came from, and has no transaction in common with it",
        connection.server());
  }
  const std::string missing = missing_gtids(connection, at.passed);
  if (missing.empty()) return "";
  return fmt::format(
      "{} lacks transactions that the stream has ({}). Unless it is a replica that is still catching up, "
      "its history has diverged",
      connection.server(), missing);
}

}  // namespace fanlog::mysql_source
