#pragma once

#include <string>

#include "scheme/definition.h"
#include "support/mysql/connection.h"

namespace fanlog::mysql_source {

// A command's connection to the first of a URL's hosts that answers. No origin need be running. The URL's database is
// not entered, so that a user who lacks every privilege can still be told which to ask for.
struct AdminConnection {
  explicit AdminConnection(const std::string& source_url);

  // Another connection to the same host.
  mysql::Connection connect_again() const;
  SourceDialect dialect() const;

  const std::string url;
  size_t host = 0;
  mysql::Connection source;
};

}  // namespace fanlog::mysql_source
