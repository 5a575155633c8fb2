#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "origin/source.h"
#include "origin/source_options.h"
#include "scheme/binlog_position.h"

namespace fanlog::mysql {
class Connection;
}

namespace fanlog::mysql_source {

class LogTracker;

// The server that the origin reads, among the hosts of its URL. A place in the binary log means something on one server
// only, so capture chooses the server, and all other sessions get their connections and places from here. Any thread
// may use it. Its calls throw Unavailable until capture has chosen, and for a connection from before a move.
class SourceServer {
 public:
  explicit SourceServer(const SourceOptions& options);
  ~SourceServer();

  const SourceOptions& options() const { return options_; }
  // The default schema is the URL's database, and is empty if the source is the whole server.
  SourceDialect dialect() const;
  // See `Source::moves`.
  uint64_t moves() const;

  std::unique_ptr<mysql::Connection> connect(const std::stop_token& stop) const;

  // A place after all that the server has committed. A read that begins now may not see the last of that yet.
  BinlogPlace log_end(mysql::Connection& connection) const;
  // The place for what the server calls `file` and `offset`.
  BinlogPlace place_of(mysql::Connection& connection, std::string_view file, uint64_t offset) const;
  // Waits until every later snapshot will see all that the stream holds now, and returns a place up to which the
  // stream is committed.
  BinlogPlace await_visible(mysql::Connection& connection, const std::stop_token& stop) const;

  // Writes nothing: capture reaches the marker once it has passed the present end of the log.
  void write_marker(mysql::Connection& connection, MarkerId id);
  // A load sends rows of `table` that may be as new as `anchor`. If the stream moves to another server before capture
  // has come that far, the table is loaded again.
  void note_read(TableId table, const SourcePosition& anchor);

  // How much of the log the origin has yet to read, and warnings if the server may purge that.
  SourceHealth inspect(mysql::Connection& connection) const;

  // This is capture's side of the above.
  LogTracker& tracker() { return *tracker_; }

 private:
  const SourceOptions options_;
  const std::unique_ptr<LogTracker> tracker_;
};

}  // namespace fanlog::mysql_source
