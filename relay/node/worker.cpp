#include "relay/node/worker.h"

namespace fanlog {

Worker::Worker(Job job) : job_(std::move(job)), thread_([this](const std::stop_token&) { serve(); }) {}

void Worker::request() {
  std::unique_lock lock(mutex_);
  requested_ = true;
  const bool asleep = idle_;
  lock.unlock();
  if (asleep) changed_.notify_all();
}

void Worker::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Worker::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    idle_ = true;
    changed_.wait(lock, [this] { return requested_ || stopping_; });
    idle_ = false;
    if (!requested_) return;
    requested_ = false;
    lock.unlock();
    const std::chrono::milliseconds rest = job_();
    lock.lock();
    if (rest.count() != 0) changed_.wait_for(lock, rest, [this] { return stopping_; });
  }
}

}  // namespace fanlog
