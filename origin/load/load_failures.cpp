#include "origin/load/load_failures.h"

#include <algorithm>

#include "support/log.h"

namespace fanlog {
namespace {

constexpr std::chrono::milliseconds kFirstPauseAfterFailure{500};
constexpr std::chrono::milliseconds kLongestPauseAfterFailure{10'000};
// A sink asks for nothing while it takes the rows that came before a failure, and for a moment after a refusal.
constexpr std::chrono::seconds kUnwantedAfter{10};

}  // namespace

void LoadFailures::note_failure(TableId table, const Trouble& trouble, uint64_t rows, Instant now) {
  const std::lock_guard lock(mutex_);
  const auto [found, is_first] = failures_.try_emplace(table);
  Failure& failure = found->second;
  if (is_first) {
    log::warning("{}", trouble.text());
  } else {
    if (failure.subject != trouble.subject) troubles_.cure(Activity::Load, failure.subject);
    troubles_.raise(trouble);
  }
  const auto pause = std::clamp(2 * failure.pause, kFirstPauseAfterFailure, kLongestPauseAfterFailure);
  failure = {.subject = trouble.subject, .rows = rows, .pause = pause, .next_try = now + pause, .wanted_at = now};
}

void LoadFailures::note_progress(TableId table, uint64_t rows) {
  const std::lock_guard lock(mutex_);
  const auto found = failures_.find(table);
  if (found == failures_.end() || rows <= found->second.rows) return;
  troubles_.cure(Activity::Load, found->second.subject);
  failures_.erase(found);
}

bool LoadFailures::allows_try(TableId table, Instant now) const {
  const std::lock_guard lock(mutex_);
  const auto pauses = [&](TableId id) { return failures_.contains(id) && now < failures_.at(id).next_try; };
  return !pauses(kEveryTable) && !pauses(table);
}

void LoadFailures::forget_unwanted(const std::set<TableId>& wanted, Instant now) {
  const std::lock_guard lock(mutex_);
  for (auto entry = failures_.begin(); entry != failures_.end();) {
    Failure& failure = entry->second;
    if (entry->first == kEveryTable ? !wanted.empty() : wanted.contains(entry->first)) failure.wanted_at = now;
    const bool is_forgotten = now > failure.wanted_at + kUnwantedAfter;
    if (is_forgotten) troubles_.cure(Activity::Load, failure.subject);
    entry = is_forgotten ? failures_.erase(entry) : std::next(entry);
  }
}

}  // namespace fanlog
