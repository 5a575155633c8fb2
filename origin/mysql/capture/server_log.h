#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "origin/mysql/binlog/gtid.h"
#include "scheme/binlog_position.h"
#include "support/mysql/connection.h"

// What a server says of its binary log. None of it needs more than the right REPLICATION CLIENT.
namespace fanlog::mysql_source {

// Turns the files of one server's log into the stream's places.
struct Numbering {
  // Tells that log from any other in the same set of replicas. See `log_identity`.
  uint64_t log = 0;
  // What is added to a file's number.
  int64_t shift = 0;
  // Places in earlier files belong to an earlier numbering.
  uint32_t first_file = 0;

  // Numbers a log whose oldest file has that name, so that all its places lie far beyond `after`.
  static Numbering beyond(BinlogPlace after, uint64_t log, std::string_view oldest_file);

  // Throws an Error unless the name ends in a number.
  BinlogPlace place_of(std::string_view file, uint64_t offset) const;

  bool operator==(const Numbering&) const = default;
};

struct LogFile {
  std::string name;
  uint64_t size = 0;
};

// The oldest comes first, and there is at least one.
std::vector<LogFile> list_log_files(mysql::Connection& connection);
// How many bytes of them lie beyond `place`.
uint64_t bytes_beyond(BinlogPlace place, const std::vector<LogFile>& files, const Numbering& numbering);

// It changes with the server, and with the name of the log's files, whose numbers then begin again.
uint64_t log_identity(mysql::Connection& connection);

struct LogStatus {
  uint64_t log = 0;
  // The file that is being written, with its present size.
  LogFile end;
  // The server's binlog-do-db and binlog-ignore-db, with commas between the names.
  std::string only_databases;
  std::string ignored_databases;
};
LogStatus read_log_status(mysql::Connection& connection);
// The statement whose first two columns are the file and the offset at which the log ends.
std::string log_status_query(const mysql::Connection& connection);

// The transactions that the server has logged.
GtidState logged_gtids(mysql::Connection& connection);
// Those of `state` that it lacks, as it spells them. Empty if there are none.
std::string missing_gtids(mysql::Connection& connection, const GtidState& state);

}  // namespace fanlog::mysql_source
