#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

namespace fanlog {

// The newest transactions in the stream. A source logs a commit before its readers see it, so a load must wait until
// its snapshot sees these: a sink that has passed one would get it from neither. For any thread.
class RecentCommits {
 public:
  void add(uint64_t transaction) {
    const std::lock_guard lock(mutex_);
    if (transactions_.size() == kKept) transactions_.pop_front();
    transactions_.push_back(transaction);
  }

  std::vector<uint64_t> list() const {
    const std::lock_guard lock(mutex_);
    return {transactions_.begin(), transactions_.end()};
  }

 private:
  static constexpr size_t kKept = size_t{1} << 18U;

  mutable std::mutex mutex_;
  std::deque<uint64_t> transactions_;
};

}  // namespace fanlog
