#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "origin/follow/follow_state.h"

namespace fanlog {

// What any thread may know of `follow` while the capture thread does its work.
class FollowView {
 public:
  // The state after the lane's last commit. It is never null.
  std::shared_ptr<const FollowState> state() const {
    const std::lock_guard lock(mutex_);
    return state_;
  }

  // Null if no rule has needed one yet.
  std::shared_ptr<Store> store() const {
    const std::lock_guard lock(mutex_);
    return store_;
  }

  // Gives the keys that nothing needs any more, which the caller has to erase.
  std::vector<KeyRange> take_garbage() const {
    const std::lock_guard lock(mutex_);
    return std::exchange(garbage_, {});
  }

  bool has_garbage() const {
    const std::lock_guard lock(mutex_);
    return !garbage_.empty();
  }

 private:
  friend class Follower;

  mutable std::mutex mutex_;
  std::shared_ptr<const FollowState> state_ = std::make_shared<const FollowState>();
  std::shared_ptr<Store> store_;
  mutable std::vector<KeyRange> garbage_;
};

}  // namespace fanlog
