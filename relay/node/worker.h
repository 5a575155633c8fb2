#pragma once

#include <chrono>
#include <functional>
#include <mutex>

#include "support/runtime/threads.h"

namespace fanlog {

// A thread that runs one job on request. Requests that come during a run, or the rest after it, share the next run.
class Worker {
 public:
  // `job` must not throw. It returns how long to rest.
  using Job = std::function<std::chrono::milliseconds()>;

  explicit Worker(Job job);
  ~Worker() { stop(); }

  void request();
  // Returns when the runs that were requested are over. Later requests do nothing.
  void stop();

 private:
  void serve();

  const Job job_;
  std::mutex mutex_;
  Condition changed_;
  bool requested_ = false;
  bool idle_ = false;
  bool stopping_ = false;
  Thread thread_;
};

}  // namespace fanlog
