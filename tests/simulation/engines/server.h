#pragma once

#include <functional>
#include <utility>

#include "support/error.h"
#include "tests/simulation/base/scheduler.h"

namespace fanlog::test {

// Whether a fake database can be reached.
struct Server {
  // Breaks every connection, and refuses new ones before `end`.
  void go_down(Instant end) {
    ++outages;
    down_until = end;
  }

  uint64_t outages = 0;
  Instant down_until;
};

// A thread's connection to a fake database. Connecting throws Unavailable while the server is down.
class Connection {
 public:
  Connection(Scheduler& scheduler, const Server& server, std::function<bool()> interrupted)
      : scheduler_(scheduler), server_(server), outages_(server.outages), interrupted_(std::move(interrupted)) {
    if (scheduler.now() < server.down_until) throw Unavailable("the server is down");
    call();
  }

  // Lets other threads and faults come between, and then throws Unavailable unless the server still hears this one.
  void call() const {
    scheduler_.pause();
    check();
  }

  // The same with nothing between, for a step that involves no wait.
  void check() const {
    if (scheduler_.is_dead() || server_.outages != outages_) throw Unavailable("the connection is lost");
    if (interrupted_()) throw Unavailable("interrupted");
  }

 private:
  Scheduler& scheduler_;
  const Server& server_;
  uint64_t outages_;
  std::function<bool()> interrupted_;
};

}  // namespace fanlog::test
