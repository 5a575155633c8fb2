#include "origin/load/read_turns.h"

#include "support/error.h"

namespace fanlog {

ReadTurns::Turn ReadTurns::take(bool is_first, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = next_ticket_++;
  waiting_.insert(ticket);
  if (is_first) ++newcomers_;
  const auto is_next = [&] { return free_ > 0 && *waiting_.begin() == ticket; };
  while (!stop.stop_requested() && !is_next()) changed_.wait_for(lock, std::chrono::milliseconds(100), is_next);
  waiting_.erase(ticket);
  if (is_first) --newcomers_;
  changed_.notify_all();
  if (stop.stop_requested()) throw Unavailable("interrupted");
  --free_;
  return Turn(this);
}

void ReadTurns::end_turn() {
  const std::lock_guard lock(mutex_);
  ++free_;
  changed_.notify_all();
}

bool ReadTurns::is_awaited() const {
  const std::lock_guard lock(mutex_);
  return waiting_.size() > free_;
}

bool ReadTurns::has_newcomer() const {
  const std::lock_guard lock(mutex_);
  return newcomers_ > 0;
}

}  // namespace fanlog
