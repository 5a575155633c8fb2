#pragma once

#include <functional>
#include <optional>
#include <string>

#include "support/postgres/connection.h"
#include "support/runtime/pacing.h"

namespace fanlog::pg_source {

// Makes the read of a table give way to the application.
//
// A read's lock is in the way only of a statement that needs the table for itself, such as ALTER TABLE. But while that
// waits, every later statement on the table queues behind it, and a read can take long.
class LockWatch {
 public:
  // `process` holds the lock. `connection` gives another connection, and is not called during a short read. A read
  // that would have to start again has some `grace`, in which it may end by itself while a statement waits.
  LockWatch(std::string table, std::string process, std::function<pg::Connection&()> connection,
            std::chrono::milliseconds grace);

  // Throws Unavailable if a statement waits for the read, whose connection must then be closed. It asks the source five
  // times a second at most, and costs next to nothing in between.
  void give_way();

 private:
  std::string table_;
  std::string process_;
  std::function<pg::Connection&()> connection_;
  std::chrono::milliseconds grace_;
  std::optional<Instant> awaited_since_;
  Every look_{std::chrono::milliseconds(200)};
};

}  // namespace fanlog::pg_source
