#pragma once

#include <memory>
#include <mutex>

namespace fanlog {

struct CascadeState;

// What any thread may know of foreign-key cascades while the capture thread does its work.
class CascadeView {
 public:
  // The state after the lane's last commit. It is null if the stream has never had a key that cascades.
  std::shared_ptr<const CascadeState> state() const {
    const std::lock_guard lock(mutex_);
    return state_;
  }

  void publish(std::shared_ptr<const CascadeState> state) {
    const std::lock_guard lock(mutex_);
    state_ = std::move(state);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const CascadeState> state_;
};

}  // namespace fanlog
