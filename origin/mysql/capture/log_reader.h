#pragma once

#include <stop_token>

#include "origin/mysql/capture/stream_position.h"
#include "origin/mysql/catalog/catalog_keeper.h"
#include "origin/mysql/source_server.h"

namespace fanlog::mysql_source {

// What reading the log needs of its session.
struct LogSession {
  const OriginContext& origin;
  const CaptureOutput& output;
  SourceServer& server;
  CatalogKeeper& catalog;
  // It holds the origin's lock, and serves the queries that the dump cannot.
  mysql::Connection& control;
  size_t host = 0;
  std::stop_token stop;
};

// Reads the binary log into the live lane, whose position is `start`. It returns as `CaptureSession::capture` does.
void read_log(const LogSession& session, const StreamPosition& start);

}  // namespace fanlog::mysql_source
