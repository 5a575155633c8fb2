#pragma once

#include <functional>
#include <string>

#include "support/postgres/connection.h"
#include "support/runtime/pacing.h"

namespace fanlog::pg_source {

// Makes the read of a table give way to the application.
//
// A read's lock is in the way only of a statement that needs the table for itself, such as ALTER TABLE. But while that
// waits, every later statement on the table queues behind it, and a read goes at the pace of its slowest link.
class LockWatch {
 public:
  // `process` holds the lock. `connection` gives another connection, and is not called during a short read.
  LockWatch(std::string table, std::string process, std::function<pg::Connection&()> connection);

  // Throws Unavailable if a statement waits for the read, whose connection must then be closed. It asks the source five
  // times a second at most, and costs next to nothing in between.
  void give_way();

 private:
  std::string table_;
  std::string process_;
  std::function<pg::Connection&()> connection_;
  Every look_{std::chrono::milliseconds(200)};
};

}  // namespace fanlog::pg_source
