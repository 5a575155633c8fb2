#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "support/postgres/connection.h"

namespace fanlog::pg_source::catalog {

// Runs `work` as a whole or not at all, inside the caller's transaction if there is one.
void atomically(pg::Connection& source, const std::function<void()>& work);

// Runs `work` atomically, and returns false if a lock was not to be had within the `patience`.
bool unless_busy(pg::Connection& source, const std::function<void()>& work, const char* patience = "100ms");

// While Fanlog waits for a table's lock, the application's statements wait behind it. So it does not ask at all while a
// transaction that held the table at the last attempt, such as a dump, still does.
class PoliteLocks {
 public:
  enum class Mode : uint8_t { Share, Exclusive };

  // Runs `work`, which takes such a lock, as a whole. If it returns false, the table is busy: try again soon.
  bool attempt(pg::Connection& source, uint64_t table, Mode mode, const std::function<void()>& work);

 private:
  struct Table {
    std::set<std::string> holders;
    int timeouts = 0;
  };

  std::map<uint64_t, Table> busy_;
};

}  // namespace fanlog::pg_source::catalog
