#include "tests/e2e/rig/lock_waiter.h"

#include <fmt/core.h>

#include "tests/harness/poll.h"
#include "tests/harness/session.h"

namespace fanlog::test {

std::string await_lock_waiter(const Database& source, const std::string& table, const std::string& other_than) {
  Session session(source);
  const std::string query = fmt::format(
      "SELECT min(pid) FROM pg_locks WHERE relation = '{}'::regclass AND NOT granted AND pid <> {}", table, other_than);
  std::string pid;
  eventually([&] { return !(pid = session.sql(query)).empty(); }, "a session to wait for " + table);
  return pid;
}

}  // namespace fanlog::test
