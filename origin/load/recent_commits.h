#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "scheme/ids.h"

namespace fanlog {

// Lists the newest transactions in the stream. A source logs a commit before its readers can see it, so a load must
// wait until its snapshot sees these. Otherwise a sink that has already passed such a commit would get its rows neither
// from the live lane nor from the load. Any thread may use it.
class RecentCommits {
 public:
  void add(TransactionId transaction) {
    const std::lock_guard lock(mutex_);
    if (transactions_.size() == kKept) {
      complete_from_ = std::max(complete_from_, transactions_.front() + 1);
      transactions_.pop_front();
    }
    transactions_.push_back(transaction);
  }

  // Call it before the source's log is read, with the id of a transaction that has not begun yet. Only the first call
  // counts.
  void start_at(TransactionId next_transaction) {
    const std::lock_guard lock(mutex_);
    if (complete_from_ == 0) complete_from_ = next_transaction;
  }

  // A transaction with a lower id may be in the stream without being listed.
  TransactionId complete_from() const {
    const std::lock_guard lock(mutex_);
    return complete_from_;
  }

  std::vector<TransactionId> list() const {
    const std::lock_guard lock(mutex_);
    return {transactions_.begin(), transactions_.end()};
  }

 private:
  static constexpr size_t kKept = size_t{1} << 18U;

  mutable std::mutex mutex_;
  std::deque<TransactionId> transactions_;
  TransactionId complete_from_ = 0;
};

}  // namespace fanlog
