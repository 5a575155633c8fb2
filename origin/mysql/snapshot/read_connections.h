#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "origin/mysql/source_server.h"
#include "origin/mysql/values/charsets.h"
#include "support/mysql/connection.h"

namespace fanlog::mysql_source {

// The two connections of a load or an audit. After any exception, they may hold a snapshot or a lock until they close.
class ReadConnections final : public MarkerWriter {
 public:
  ReadConnections(const OriginContext& origin, SourceServer& server, std::stop_token stop);
  ReadConnections(const ReadConnections&) = delete;
  ReadConnections& operator=(const ReadConnections&) = delete;

  const OriginContext& origin() const { return origin_; }
  SourceServer& server() { return server_; }
  const std::stop_token& stop() const { return stop_; }

  // It has the snapshots, and reads the rows. A wait for a lock fails after a second.
  mysql::Connection& reading() { return *reading_; }
  // It takes questions, markers and brief locks, also while the other is in the middle of a result.
  mysql::Connection& asking() { return *asking_; }
  Charsets& charsets() { return charsets_; }

  void write_marker(MarkerId id) override { server_.write_marker(asking(), id); }

  // Waits until the stream holds all of the log before `place`, and calls `meanwhile` often. Returns a place before
  // which every later snapshot sees all.
  BinlogPlace await_capture(BinlogPlace place, const std::function<void()>& meanwhile = {});

 private:
  const OriginContext& origin_;
  SourceServer& server_;
  const std::stop_token stop_;
  const uint64_t moves_;
  const std::unique_ptr<mysql::Connection> reading_;
  const std::unique_ptr<mysql::Connection> asking_;
  Charsets charsets_;
};

}  // namespace fanlog::mysql_source
