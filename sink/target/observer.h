#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "relay/control/apply_activity.h"
#include "scheme/rules/shape.h"
#include "support/error.h"

// How a target tells the engine what it is working on and what it waits for.
namespace fanlog {

// The target has given up a wait for a lock. The sink rolls back, which frees its own locks, and tries again.
class LockBusy : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

// What a try that ended in LockBusy leaves to the next opening of the target. Only the target reads it.
struct LockRetry {
  unsigned failed_tries = 0;
  // How long the next try may keep the target's readers waiting.
  std::chrono::milliseconds patience{500};
  // Whether the next opening has yet to wait for `blockers`, which is empty if they are not known.
  bool must_wait = false;
  std::string blockers;
  std::string lock;
};

// All calls are made on the sink's thread.
class TargetObserver {
 public:
  // Call these three through TargetStep.
  virtual void begin_step(std::string_view step, const TableView* view) = 0;
  virtual void count(const TableView& view, size_t changes) = 0;
  virtual void end_step() = 0;

  // The target repeats this every second or sooner for as long as it waits, and need not fill in the seconds. `table`
  // is the lock's, if that is known. The end of a step ends the wait too.
  virtual void on_lock_wait(LockWait wait, std::string_view table) = 0;
  virtual void on_no_lock_wait() = 0;
  // This outlives the target, and is reset when the sink has got past the lock.
  virtual LockRetry& lock_retry() = 0;

 protected:
  ~TargetObserver() = default;
};

// Encloses a piece of a target's work that may take long. Steps do not nest.
class TargetStep {
 public:
  // `observer` and `view` may be null. `step` is a literal, such as "applying changes".
  TargetStep(TargetObserver* observer, std::string_view step, const TableView* view = nullptr) : observer_(observer) {
    if (observer_ != nullptr) observer_->begin_step(step, view);
  }
  TargetStep(const TargetStep&) = delete;
  TargetStep& operator=(const TargetStep&) = delete;
  ~TargetStep() {
    if (observer_ != nullptr) observer_->end_step();
  }

  // Says that the step has applied so many changes of a table.
  void count(const TableView& view, size_t changes) const {
    if (observer_ != nullptr) observer_->count(view, changes);
  }

 private:
  TargetObserver* observer_;
};

}  // namespace fanlog
