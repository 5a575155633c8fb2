#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

#include "support/runtime/clock.h"

// A simulator can replay a run only if it decides everything that differs from one run to the next: the time, the order
// in which threads run, random numbers, and what the disk keeps. So the origin, the relay and the sink get all of these
// from one Runtime, mostly through the helpers in threads.h and pacing.h. Connectors talk to real servers, are never
// simulated, and need not use it.
//
// The runtime belongs to the process and is not passed around, so that no class can be left with the wrong one.
namespace fanlog {

class FileSystem;

class Runtime : public Clock {
 public:
  // Destroying it waits for the thread to end.
  class RunningThread {
   public:
    virtual ~RunningThread() = default;
  };

  virtual FileSystem& disk() = 0;
  // Never 0. It names things, and is not for keys.
  virtual uint64_t random_id() = 0;

  virtual std::unique_ptr<RunningThread> start_thread(std::function<void()> work) = 0;
  // Lets go of `lock` until `condition` is notified or the deadline comes. It may return sooner.
  virtual void wait(std::condition_variable& condition, std::unique_lock<std::mutex>& lock, Instant deadline) = 0;
  virtual void notify_all(std::condition_variable& condition) = 0;

  // Exits with status 1 and runs no destructor. Only a simulator returns from this, having cut the process off from
  // its disk and its peers.
  virtual void end_process(std::string_view reason) = 0;
};

// The operating system's, unless another has been installed.
Runtime& runtime();

// Null brings back the operating system's. No other thread may be running.
void install_runtime(Runtime* replacement);

}  // namespace fanlog
