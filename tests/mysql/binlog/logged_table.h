#pragma once

#include <string>
#include <vector>

#include "origin/mysql/binlog/gtid.h"
#include "origin/mysql/binlog/log_event.h"
#include "origin/mysql/values/charsets.h"
#include "origin/mysql/values/format.h"
#include "support/mysql/connection.h"
#include "tests/harness/mysql/mysql_server.h"

namespace fanlog::test {

// The table `t` in a database of its own, read in the origin's two ways. Its first column is the key `id`. A row is the
// text of its other cells with `|` between them, and rows are in the order of their keys.
class LoggedTable {
 public:
  using Rows = std::vector<std::string>;

  explicit LoggedTable(const std::string& columns);

  // The session accepts zero and impossible dates.
  void run(const std::string& statements) const;

  // What the changes in the binary log add up to.
  Rows from_log();
  Rows from_select();
  // Whether `from_log` has met such an event.
  bool has_seen(mysql_source::EventType type) const;
  // The transactions from before the table was made, and those that `from_log` has met.
  const mysql_source::GtidState& gtids() const { return gtids_; }
  mysql::Connection& connection() { return connection_; }

 private:
  class Replay;

  MysqlDatabase database_;
  mysql::Connection connection_;
  mysql_source::Charsets charsets_;
  mysql_source::GtidState start_;
  mysql_source::GtidState gtids_;
  std::vector<std::string> names_;
  std::vector<mysql_source::ValueFormat> formats_;
  std::vector<mysql_source::EventType> seen_;
};

}  // namespace fanlog::test
