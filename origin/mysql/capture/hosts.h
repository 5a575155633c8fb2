#pragma once

#include <memory>
#include <stop_token>

#include "origin/source_options.h"
#include "support/mysql/connection.h"

namespace fanlog::mysql_source {

// Connects to one of the URL's hosts.
std::unique_ptr<mysql::Connection> connect_to_host(const SourceOptions& options, size_t host, std::stop_token stop);

// The same for a connection whose every query is answered at once, so that silence means a lost server.
std::unique_ptr<mysql::Connection> connect_for_inquiries(const SourceOptions& options, size_t host,
                                                         std::stop_token stop);

struct HostConnection {
  size_t host = 0;
  std::unique_ptr<mysql::Connection> connection;
};

// Chooses among the hosts that answer. One that takes writes comes first, as a former primary may be up and yet get no
// more transactions. Among equals it is the one with the log `present_log`, and then the first.
HostConnection choose_host(const SourceOptions& options, uint64_t present_log, const std::stop_token& stop);

// Whether `choose_host` would now prefer another host to the one that is being read.
bool has_better_host(const SourceOptions& options, size_t host, uint64_t present_log, const std::stop_token& stop);

// Takes the lock that an origin holds on its source while it runs. Returns false if another process has it.
bool try_lock_origin(mysql::Connection& connection, const std::string& origin);

}  // namespace fanlog::mysql_source
