#pragma once

#include <functional>
#include <memory>
#include <string>

#include "origin/mysql/capture/stream_position.h"

// Whether a server's log goes on from a stream's position. The server itself tells whether it has purged what comes
// after, when the dump begins. But it would serve a reader that has come from another history, and MySQL even serves
// one that is ahead of it.
namespace fanlog::mysql_source {

// Why the server that the stream was reading no longer has the log that was read, or empty if it has. `connect` gives a
// further connection to it.
std::string find_rewritten_log(mysql::Connection& connection, const StreamPosition& at,
                               const std::function<std::unique_ptr<mysql::Connection>()>& connect);

// Why the stream cannot move to this other server, or empty if it can.
std::string find_missing_history(mysql::Connection& connection, const StreamPosition& at);

// For any server. Capture learns this from its own dump, whose refusal `describe_purge` puts into words.
std::string find_purged_log(std::unique_ptr<mysql::Connection> connection, const StreamPosition& at);
std::string describe_purge(const StreamPosition& at, const mysql::SqlError& refusal);

// See `CaptureSession::identity`. It must be the same on every replica, so only the GTIDs tell whether a server has the
// stream's history.
std::string source_identity(const mysql::Connection& connection);

}  // namespace fanlog::mysql_source
