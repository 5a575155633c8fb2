#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string_view>

#include "origin/mysql/binlog/gtid.h"
#include "origin/mysql/binlog/log_event.h"
#include "support/mysql/connection.h"

namespace fanlog::mysql_source {

// A connection over which the server sends its binary log, as it does to a replica.
class Dump {
 public:
  // Gives the transactions that `state` lacks, and then waits for more. The server first sends the events that begin a
  // file. While it has nothing to send, or passes over transactions, it sends heartbeats with its place.
  static Dump after(std::unique_ptr<mysql::Connection> connection, const GtidState& state);
  // Gives the events from that place on, up to the log's present end.
  static Dump from(std::unique_ptr<mysql::Connection> connection, std::string_view file, uint32_t offset);

  // The next event, valid until the next call, or nothing if none has come in time. It throws an SqlError if the server
  // cannot give what was asked for, and Unavailable at the dump's end.
  std::optional<LogEvent> poll(std::chrono::milliseconds patience);
  // That of the file that is being read.
  const LogFormat& format() const { return framer_.format(); }

 private:
  explicit Dump(std::unique_ptr<mysql::Connection> connection);
  void request(std::string_view file, uint32_t offset, uint16_t flags);

  std::unique_ptr<mysql::Connection> connection_;
  EventFramer framer_;
};

}  // namespace fanlog::mysql_source
