#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "sink/postgres/locks/lock_views.h"
#include "sink/target/observer.h"
#include "sink/target/target.h"

// PostgreSQL queues every reader of a table behind a statement that waits for an exclusive lock on it. And while a
// transaction waits for any lock, it keeps the exclusive ones that it has. So from its first DDL or TRUNCATE on, a
// sink's transaction is *guarded*: it waits only briefly, and is then rolled back whole, which frees all its locks.
//
// The next try begins when the transactions that were in the way have ended, so a long reader costs the others one
// short wait. If they ended soon, they are part of a stream of short readers, and the next try waits long enough to
// outlast such a one.
//
// A first try is ended by the server's lock_timeout. Later tries, and transactions that would be costly to repeat, are
// watched from a second connection instead, and are given up only if someone does queue behind them.
namespace fanlog::pg {

// Reports the waits of a sink's main connection, and ends those of a guarded transaction. It does neither without an
// observer, as there is then nobody to try again.
class LockWatch {
 public:
  explicit LockWatch(TargetOptions options) : options_(std::move(options)) {}

  // Takes the main connection, and waits on it for those that were in the way of the last try.
  void attach(Connection& connection);
  // The main connection calls this while the server is silent, and cancels its statement if it returns true.
  bool wants_to_give_up();

  void on_begin() { began_at_ = Steady::now(); }
  // Guards the open transaction. Returns the statement that does so, or nothing if none is needed.
  std::string guard();
  // The same for a transaction that has locked rows which applications write. Its waits end well before they could
  // make one of those the victim of a deadlock. A later `guard` replaces this.
  std::string guard_rows();
  void on_commit();

  // Runs statements on the main connection. Throws LockBusy if a guarded transaction gives up a wait.
  template <typename Work>
  auto watch(const Work& work) {
    look_again_soon();
    try {
      return work();
    } catch (const Error& failure) {
      throw_if_busy(failure);
      throw;
    }
  }

 private:
  using Steady = std::chrono::steady_clock;
  enum class Guard { None, ForRows, ByTimeout, ByProbe };

  void wait_for_blockers(Connection& connection, LockRetry& retry);
  void pause(Steady::duration time) const;
  void look_again_soon();
  bool open_probe();
  void lose_probe(const Error& failure);
  bool look();
  void throw_if_busy(const Error& failure);

  TargetOptions options_;
  // The main connection's backend. It is empty until `attach`.
  std::string pid_;
  // The second connection lasts from the first long silence to the commit.
  std::optional<Connection> probe_;
  Steady::time_point probe_deadline_;
  Steady::time_point no_probe_until_;
  Steady::time_point next_look_;
  Steady::time_point last_look_;

  Steady::time_point began_at_;
  Guard guard_ = Guard::None;
  // How long the guarded transaction was seen to wait, for all its locks together.
  Steady::duration waited_{};
  std::optional<SeenWait> seen_;
  bool has_given_up_ = false;
};

}  // namespace fanlog::pg
