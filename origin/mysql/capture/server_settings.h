#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "scheme/value.h"
#include "support/mysql/connection.h"

namespace fanlog::mysql_source {

// The global variables that bear on the binary log.
class ServerSettings {
 public:
  explicit ServerSettings(mysql::Connection& connection) {
    const mysql::Result result = connection.execute(
        "show global variables where variable_name like '%binlog%' or variable_name in ('log_bin', 'gtid_mode', "
        "'gtid_slave_pos', 'log_slave_updates', 'log_replica_updates', 'read_only', 'wsrep_on')");
    for (int row = 0; row < result.rows(); ++row) values_[result.string(row, 0)] = result.text(row, 1);
  }

  // Empty if the server has no such variable.
  std::string_view text(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? std::string_view() : found->second;
  }

  // How long after its last write the server deletes a file of the log. Nothing if it never does.
  std::optional<std::chrono::seconds> log_expiry() const {
    const std::optional<uint64_t> seconds = limit("binlog_expire_logs_seconds");
    if (!seconds || text("binlog_expire_logs_auto_purge") == "OFF") return std::nullopt;
    return std::chrono::seconds(*seconds);
  }

  // The size beyond which it deletes the oldest files. MariaDB and Percona Server have such a limit.
  std::optional<uint64_t> log_size_limit() const { return limit("binlog_space_limit"); }

 private:
  std::optional<uint64_t> limit(std::string_view name) const {
    const std::optional<uint64_t> number = value::parse_number<uint64_t>(text(name));
    return number == 0U ? std::nullopt : number;
  }

  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace fanlog::mysql_source
