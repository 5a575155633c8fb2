#pragma once

#include <string>

#include "relay/queue/stream_signals.h"
#include "sink/target/observer.h"

namespace fanlog {

// Puts what a target says of its work into the sink's report, and makes a trouble of a wait for a lock that lasts.
class ActivityReporter final : public TargetObserver {
 public:
  explicit ActivityReporter(StreamSignals& signals)
      : tracker_(signals.apply_tracker()), troubles_(signals.troubles()) {}
  ActivityReporter(const ActivityReporter&) = delete;
  ActivityReporter& operator=(const ActivityReporter&) = delete;
  ~ActivityReporter() { forget_wait(); }

  void begin_step(std::string_view step, const TableView* view) override;
  void count(const TableView& view, size_t changes) override;
  void end_step() override;
  void on_lock_wait(LockWait wait, std::string_view table) override;
  void on_no_lock_wait() override;
  LockRetry& lock_retry() override { return retry_; }

  // The target has thrown LockBusy. The wait stays in the report through all further tries, until `forget_wait`.
  void on_lock_busy();
  // The sink has got past the lock, or has failed for another reason.
  void forget_wait();

 private:
  const std::string& name_of(const TableView& view);

  ApplyTracker& tracker_;
  Troubles& troubles_;
  // This spares each step an allocation.
  std::string name_;
  LockRetry retry_;
  LockWait last_wait_;
  std::string last_table_;
  bool is_waiting_ = false;
  bool is_retrying_ = false;
};

}  // namespace fanlog
