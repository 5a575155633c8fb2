#include "sink/activity_reporter.h"

#include <algorithm>
#include <exception>

namespace fanlog {
namespace {

constexpr std::chrono::seconds kLockTroubleAfter{5};

}  // namespace

const std::string& ActivityReporter::name_of(const TableView& view) {
  const TableName& name = view.table().name;
  return name_.assign(name.schema).append(1, '.').append(name.name);
}

void ActivityReporter::begin_step(std::string_view step, const TableView* view) {
  tracker_.begin_step(step, view == nullptr ? std::string_view() : name_of(*view));
}

void ActivityReporter::count(const TableView& view, size_t changes) { tracker_.count(name_of(view), changes); }

// A step that fails has not got its lock, and the sink's handler decides what becomes of the wait.
void ActivityReporter::end_step() {
  tracker_.end_step();
  if (is_waiting_ && std::uncaught_exceptions() == 0) on_no_lock_wait();
}

void ActivityReporter::on_lock_wait(LockWait wait, std::string_view table) {
  wait.holders.resize(std::min(wait.holders.size(), LockWait::kMostHolders));
  last_table_ = table;
  last_wait_ = std::move(wait);
  is_waiting_ = true;
  const Instant::duration waited = tracker_.set_lock_wait(last_wait_, last_table_);
  if (waited < kLockTroubleAfter) return;
  troubles_.raise({.activity = Activity::Apply,
                   .subject = LockWait::kTroubleSubject,
                   .cause = fmt::format("apply is blocked: it has waited {:.0f} s for {}",
                                        std::chrono::duration<double>(waited).count(), describe(last_wait_)),
                   .remedy = last_wait_.holders.empty() ? "" : "End that transaction, and the sink goes on"});
}

void ActivityReporter::on_no_lock_wait() {
  if (!is_waiting_ || is_retrying_) return;
  is_waiting_ = false;
  tracker_.clear_lock_wait();
  troubles_.cure(Activity::Apply, LockWait::kTroubleSubject);
}

void ActivityReporter::on_lock_busy() {
  is_retrying_ = true;
  if (is_waiting_) return on_lock_wait(last_wait_, std::string(last_table_));
  on_lock_wait({.lock = "a lock on the target"}, "");
}

void ActivityReporter::forget_wait() {
  if (retry_.failed_tries != 0) retry_ = {};
  is_retrying_ = false;
  on_no_lock_wait();
}

}  // namespace fanlog
