#include "relay/control/apply_tracker.h"

#include <algorithm>
#include <cmath>

#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

// The time constant of the moving averages.
constexpr double kAveragedSeconds = 10;
constexpr std::chrono::seconds kStepShownAfter{1};
constexpr std::chrono::minutes kTableShownFor{1};
// Tables come and go, so their tallies must go too.
constexpr std::chrono::hours kTableRememberedFor{24};

double as_seconds(Instant::duration time) { return std::chrono::duration<double>(time).count(); }

void decay(TableWork& work, Instant::duration time) {
  const double factor = std::exp(-as_seconds(time) / kAveragedSeconds);
  work.busy *= factor;
  work.changes_per_second *= factor;
}

}  // namespace

void ApplyTracker::begin_step(std::string_view step, std::string_view table) {
  const std::lock_guard lock(mutex_);
  step_.name = step;
  step_.table = table;
  step_.since = steady_now();
}

void ApplyTracker::count(std::string_view table, uint64_t changes) {
  if (changes == 0) return;
  const std::lock_guard lock(mutex_);
  auto found = tables_.find(table);
  if (found == tables_.end()) found = tables_.emplace(table, Tally{{.table = std::string(table)}, step_.since}).first;
  counted_.emplace_back(&found->second, changes);
}

void ApplyTracker::end_step() {
  const std::lock_guard lock(mutex_);
  step_.name = {};
  if (counted_.empty()) return;
  const Instant now = steady_now();
  const double seconds = std::max(as_seconds(now - step_.since), 1e-9);
  // This is the part of the averages that the step makes up. It nears 1 for a long step.
  const double weight = -std::expm1(-seconds / kAveragedSeconds);
  uint64_t total = 0;
  for (const auto& [tally, changes] : counted_) total += changes;
  for (const auto& [tally, changes] : counted_) {
    const double share = static_cast<double>(changes) / static_cast<double>(total);
    TableWork& work = tally->work;
    decay(work, now - std::exchange(tally->updated_at, now));
    work.changes += changes;
    work.apply_seconds += share * seconds;
    work.busy += weight * share;
    work.changes_per_second += weight * static_cast<double>(changes) / seconds;
  }
  counted_.clear();
}

Instant::duration ApplyTracker::set_lock_wait(LockWait wait, std::string_view table) {
  const std::lock_guard lock(mutex_);
  const Instant now = steady_now();
  if (!lock_wait_) waiting_step_ = {.since = now};
  if (!step_.name.empty()) waiting_step_ = {step_.name, step_.table, waiting_step_.since};
  if (waiting_step_.table.empty()) waiting_step_.table = table;
  lock_wait_ = std::move(wait);
  return now - waiting_step_.since;
}

void ApplyTracker::clear_lock_wait() {
  const std::lock_guard lock(mutex_);
  lock_wait_.reset();
}

ApplyActivity ApplyTracker::activity() {
  const std::lock_guard lock(mutex_);
  const Instant now = steady_now();
  ApplyActivity activity{.lock_wait = lock_wait_, .tables = busiest_tables(now)};
  if (!lock_wait_ && (step_.name.empty() || now - step_.since < kStepShownAfter)) return activity;
  const Step& shown = lock_wait_ ? waiting_step_ : step_;
  activity.step = shown.name.empty() ? "opening the target" : shown.name;
  activity.table = shown.table;
  activity.seconds = as_seconds(now - (step_.name.empty() ? shown.since : std::min(shown.since, step_.since)));
  if (lock_wait_) activity.lock_wait->seconds = as_seconds(now - shown.since);
  return activity;
}

std::vector<TableWork> ApplyTracker::busiest_tables(Instant now) {
  if (counted_.empty()) {
    std::erase_if(tables_, [&](const auto& entry) { return now - entry.second.updated_at > kTableRememberedFor; });
  }
  std::vector<TableWork> recent;
  for (const auto& [name, tally] : tables_) {
    if (now - tally.updated_at > kTableShownFor || tally.work.changes == 0) continue;
    decay(recent.emplace_back(tally.work), now - tally.updated_at);
  }
  const auto end = recent.begin() + static_cast<ptrdiff_t>(std::min(recent.size(), ApplyActivity::kMostTables));
  std::partial_sort(recent.begin(), end, recent.end(),
                    [](const TableWork& one, const TableWork& other) { return one.busy > other.busy; });
  recent.erase(end, recent.end());
  return recent;
}

}  // namespace fanlog
