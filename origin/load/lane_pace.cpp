#include "origin/load/lane_pace.h"

#include <algorithm>

namespace fanlog {
namespace {

constexpr std::chrono::seconds kPacePeriod{5};
constexpr uint64_t kShortestLead = uint64_t{1} << 20U;
constexpr uint64_t kFirstLead = uint64_t{8} << 20U;
constexpr uint64_t kLongestLead = uint64_t{128} << 20U;

}  // namespace

LanePace::LanePace(uint64_t most_frames_ahead, Instant now)
    : most_frames_ahead_(most_frames_ahead),
      noted_at_(now),
      period_began_(now),
      applied_in_last_period_(kFirstLead / 2) {}

void LanePace::note_sent(FrameNumber next, uint64_t total_bytes) {
  sent_.push_back({next, total_bytes});
  is_idle_ = false;
}

void LanePace::note_sinks(const Sinks& sinks, Instant now) {
  if (is_idle_) idle_in_period_ += now - noted_at_;
  noted_at_ = now;
  sinks_ = sinks;
  while (sent_.size() > 1 && sent_[1].next <= sinks.slowest) sent_.pop_front();
  is_idle_ = bytes_from(sinks.fastest) == 0 && bytes_from(sinks.slowest) >= share_of_queue();
  if (now < period_began_ + kPacePeriod || is_held_by_slowest()) return;
  const uint64_t applied = std::max(applied_before_period_, bytes_before(sinks.fastest));
  applied_in_last_period_ = applied - applied_before_period_;
  applied_before_period_ = applied;
  idle_in_period_ = {};
  period_began_ = now;
}

bool LanePace::is_held_by_slowest() const { return is_idle_ && idle_in_period_ > kPacePeriod * 0.6; }

bool LanePace::is_within(uint64_t leads) const {
  const uint64_t applied = std::max(applied_before_period_, bytes_before(sinks_.fastest)) - applied_before_period_;
  const uint64_t lead = std::clamp(2 * std::max(applied, applied_in_last_period_), kShortestLead, kLongestLead);
  return sent_.back().next <= sinks_.fastest + leads * most_frames_ahead_ &&
         bytes_from(sinks_.fastest) < leads * lead && bytes_from(sinks_.slowest) < share_of_queue();
}

uint64_t LanePace::bytes_before(FrameNumber frame) const {
  const auto later = std::upper_bound(sent_.begin() + 1, sent_.end(), frame,
                                      [](FrameNumber number, const Sent& sent) { return number < sent.next; });
  return std::prev(later)->total_bytes;
}

uint64_t LanePace::share_of_queue() const { return std::max<uint64_t>(1, sinks_.smallest_queue / 8); }

}  // namespace fanlog
