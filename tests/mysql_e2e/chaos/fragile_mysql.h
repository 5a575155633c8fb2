#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "tests/e2e/rig/chaos.h"
#include "tests/harness/mysql/mysql_server.h"

namespace fanlog::test {

// A server that chaos may strike, and whose clients can tell the errors of a crash from all others.
class FragileMysql : public MysqlServer {
 public:
  using MysqlServer::MysqlServer;

  // Makes a user of the node's name, and returns what deals the faults of its database.
  Chaos::Login add_login(const std::string& server_name, const std::string& node, const MysqlDatabase& database);
  // See `FragileServer::use`.
  void use(int& seen, const std::function<void()>& work) const;
  Observer::Query query_on(const MysqlDatabase& database) const;

 private:
  Chaos::Blow deal(Chaos::Kind kind, const std::string& node, const MysqlDatabase& database);

  // Odd while the server is down.
  std::atomic<int> changes_ = 0;
};

}  // namespace fanlog::test
