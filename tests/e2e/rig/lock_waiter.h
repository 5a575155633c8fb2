#pragma once

#include <string>

#include "tests/harness/postgres_server.h"

namespace fanlog::test {

// The process id of a session, such as a load's or an audit's, once it waits for the lock of `table`.
std::string await_lock_waiter(const Database& source, const std::string& table, const std::string& other_than = "0");

}  // namespace fanlog::test
