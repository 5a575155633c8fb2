#include "relay/queue/worker.h"

namespace fanlog {

Worker::Worker(Job job) : job_(std::move(job)), thread_([this](const std::stop_token&) { serve(); }) {}

void Worker::request() {
  std::unique_lock lock(mutex_);
  requested_ = true;
  const bool asleep = idle_;
  lock.unlock();
  if (asleep) runtime().notify_all(changed_);
}

void Worker::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  runtime().notify_all(changed_);
  thread_.join();
}

void Worker::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    idle_ = true;
    while (!requested_ && !stopping_) runtime().wait(changed_, lock, Instant::max());
    idle_ = false;
    if (!requested_) return;
    requested_ = false;
    lock.unlock();
    const std::chrono::milliseconds rest = job_();
    lock.lock();
    const Instant rested = runtime().now() + rest;
    while (!stopping_ && runtime().now() < rested) runtime().wait(changed_, lock, rested);
  }
}

}  // namespace fanlog
