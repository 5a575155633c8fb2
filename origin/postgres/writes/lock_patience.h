#pragma once

#include <chrono>
#include <string>

#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Decides how long the origin waits for a lock, so that it is the one to give way in a deadlock with an application.
//
// A session looks for a deadlock once, when it has waited for `deadlock_timeout`, and fails if it finds one. So the
// origin must not be waiting at a moment when another has waited that long for it. It spends a quarter of that time
// without looking, a quarter in a statement, and a quarter on a lock. If by then someone waits for it, or once a wait
// has failed, it hardly waits at all for the rest of the transaction.
class LockPatience {
 public:
  explicit LockPatience(pg::Connection& source);

  // Call it when a transaction begins.
  void reset();
  void note_timeout() { is_short_ = true; }
  // Call it before each statement that may wait.
  void reconsider();

  // The statement that puts the present patience into effect. A rollback undoes it.
  std::string setting() const;
  std::chrono::milliseconds statement_time() const { return quarter_; }

 private:
  pg::Connection& source_;
  const std::chrono::milliseconds quarter_;
  std::chrono::steady_clock::time_point unwaited_at_;
  bool is_short_ = false;
};

}  // namespace fanlog::pg_source
