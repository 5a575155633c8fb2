#pragma once

#include <chrono>
#include <optional>

#include "scheme/definition.h"
#include "support/mysql/connection.h"
#include "support/runtime/pacing.h"

namespace fanlog::mysql_source {

// Makes the read of a table give way to the application. A read is in the way only of a statement that needs the table
// for itself, such as ALTER TABLE. But while that waits, every later statement on the table queues behind it.
class LockWatch {
 public:
  // `connection` is not the one that reads. A read that would have to start again has some `grace`, in which it may end
  // by itself while a statement waits.
  LockWatch(const Table& table, mysql::Connection& connection, std::chrono::milliseconds grace);

  // Throws Unavailable if a statement waits for the read, whose connection must then be closed. It asks the source five
  // times a second at most.
  void give_way();

 private:
  bool is_awaited();

  const Table& table_;
  mysql::Connection& connection_;
  std::chrono::milliseconds grace_;
  std::optional<Instant> awaited_since_;
  Instant next_look_;
};

}  // namespace fanlog::mysql_source
