#include "origin/mysql/capture/server_log.h"

#include <algorithm>

#include "scheme/value.h"
#include "support/crypto.h"

namespace fanlog::mysql_source {
namespace {

// A load may have read ahead of capture on the former server, but not by so many files.
constexpr uint32_t kFilesBetweenLogs = 1U << 16U;

int64_t number_of_file(std::string_view name) {
  const std::optional<uint32_t> number = value::parse_number<uint32_t>(name.substr(name.rfind('.') + 1));
  if (!number) throw Error("the name of the binary log's file \"{}\" does not end in a number", name);
  return *number;
}

std::string identity_query(const mysql::Connection& connection) {
  return fmt::format("select concat_ws(' ', {}, substring_index(@@log_bin_basename, '/', -1))",
                     connection.is_mariadb() ? "@@global.server_id" : "@@server_uuid");
}

uint64_t identity_in(const mysql::Result& result) {
  const Hash hash = hash_of(result.text());
  return ByteReader(view(hash)).big_endian<uint64_t>();
}

// Two servers may give the same number to different transactions, so the server's id must agree too.
std::string missing_in_domains(std::string_view last_of_each_server, const GtidState& state) {
  std::vector<Gtid> missing = state.last_of_domains();
  while (!last_of_each_server.empty()) {
    const std::string_view entry = last_of_each_server.substr(0, last_of_each_server.find(','));
    last_of_each_server.remove_prefix(std::min(entry.size() + 1, last_of_each_server.size()));
    for (const Gtid& held : GtidState::parse(entry, true).last_of_domains()) {
      std::erase_if(missing, [&](const Gtid& gtid) {
        return gtid.domain == held.domain && gtid.server == held.server && gtid.number <= held.number;
      });
    }
  }
  GtidState result;
  for (const Gtid& gtid : missing) result.add(gtid);
  return result.text();
}

}  // namespace

Numbering Numbering::beyond(BinlogPlace after, uint64_t log, std::string_view oldest_file) {
  const int64_t oldest = number_of_file(oldest_file);
  const int64_t first = after == BinlogPlace() ? std::max<int64_t>(oldest, 1) : int64_t{after.file} + kFilesBetweenLogs;
  return {log, first - oldest, static_cast<uint32_t>(first)};
}

BinlogPlace Numbering::place_of(std::string_view file, uint64_t offset) const {
  return {static_cast<uint32_t>(std::clamp<int64_t>(number_of_file(file) + shift, 0, UINT32_MAX)), offset};
}

std::vector<LogFile> list_log_files(mysql::Connection& connection) {
  const mysql::Result listed = connection.execute("show binary logs");
  if (listed.rows() == 0) throw Unavailable("it lists no file of its binary log");
  std::vector<LogFile> files;
  for (int row = 0; row < listed.rows(); ++row) {
    files.push_back({listed.string(row, 0), static_cast<uint64_t>(listed.integer(row, 1))});
  }
  return files;
}

uint64_t bytes_beyond(BinlogPlace place, const std::vector<LogFile>& files, const Numbering& numbering) {
  uint64_t bytes = 0;
  for (const LogFile& file : files) {
    const BinlogPlace end = numbering.place_of(file.name, file.size);
    if (end > place) bytes += file.size - (end.file == place.file ? place.offset : 0);
  }
  return bytes;
}

uint64_t log_identity(mysql::Connection& connection) {
  return identity_in(connection.execute(identity_query(connection)));
}

std::string log_status_query(const mysql::Connection& connection) {
  const bool has_new_words = !connection.is_mariadb() && connection.server_version() >= 80200;
  return has_new_words ? "show binary log status" : "show master status";
}

LogStatus read_log_status(mysql::Connection& connection) {
  const std::vector<mysql::Result> results =
      connection.execute_each(identity_query(connection) + "; " + log_status_query(connection));
  const mysql::Result& status = results.at(1);
  if (status.rows() == 0) throw Error("it writes no binary log");
  return {identity_in(results.front()),
          {status.string(0, 0), static_cast<uint64_t>(status.integer(0, 1))},
          status.string(0, 2),
          status.string(0, 3)};
}

GtidState logged_gtids(mysql::Connection& connection) {
  const bool is_mariadb = connection.is_mariadb();
  const char* query = is_mariadb ? "select @@global.gtid_binlog_pos" : "select @@global.gtid_executed";
  return GtidState::parse(connection.execute(query).text(), is_mariadb);
}

std::string missing_gtids(mysql::Connection& connection, const GtidState& state) {
  if (connection.is_mariadb())
    return missing_in_domains(connection.execute("select @@gtid_binlog_state").text(), state);
  const std::string query =
      fmt::format("select gtid_subtract({}, @@global.gtid_executed)", mysql::quote_text(state.text()));
  return GtidState::parse(connection.execute(query).text(), false).text();
}

}  // namespace fanlog::mysql_source
