#include "relay/net/report_pacer.h"

#include <algorithm>

#include "relay/net/network.h"

namespace fanlog::link {
namespace {

constexpr int64_t kLeastReportBudget = kThinnestRate / 2;
constexpr int64_t kMostReportBudget = int64_t{64} << 20U;
// A parent of 0.1.0 counts only whole messages as life, so none may take long.
constexpr size_t kFullReportsBytes = size_t{4} << 10U;

// What a ping may take beyond the link's round trip to count as prompt, as late, and as stuck.
constexpr std::chrono::milliseconds kPromptPing{125};
constexpr std::chrono::seconds kLatePing{1};
constexpr std::chrono::seconds kStuckPing{2};

}  // namespace

ReportPacer::Line ReportPacer::line_of(const PassedReport& passed) const {
  if (passed.report.name == own_name_) return Own;
  return passed.urgent ? Urgent : Routine;
}

void ReportPacer::add(const PassedReport& passed, Instant now) {
  const std::string& name = passed.report.name;
  const auto [entry, is_new] = waiting_.try_emplace(name, Waiting{.since = now});
  Waiting& waiting = entry->second;
  if (!is_new) lines_[line_of(waiting.passed)].erase({waiting.since, name});
  const bool is_urgent = waiting.passed.urgent || passed.urgent;
  waiting.passed = passed;
  waiting.passed.urgent = is_urgent;
  waiting.made_at = now;
  lines_[line_of(waiting.passed)].emplace(waiting.since, name);
}

void ReportPacer::advance(const RoundTrips& round_trips, Instant now, const std::function<void(Body)>& send) {
  adjust_budget(round_trips, now);
  bool owes_word = false;
  if (now >= refill_at_) {
    refill_at_ = now + kHeartbeat;
    if (round_trips.is_known() && round_trips.longest_wait(now) > 2 * round_trips.usual() + kStuckPing) {
      budget_ = kLeastReportBudget;
    }
    left_ = std::min(left_, int64_t{0}) + budget_;
    may_probe_ = true;
    // The parent must learn that reports are late, or it would take their nodes for silent.
    owes_word = !waiting_.empty();
  }
  while (owes_word || (left_ > 0 && !waiting_.empty())) {
    Reports message;
    for (size_t bytes = 0; bytes < kFullReportsBytes && left_ > 0 && !waiting_.empty();) {
      message.reports.push_back(take_next(now + round_trips.best() / 2));
      const size_t size = encode({.body = Reports{{message.reports.back()}}}).size();
      bytes += size;
      left_ -= static_cast<int64_t>(size);
    }
    message.late_by = std::chrono::ceil<std::chrono::milliseconds>(longest_wait(now));
    send(std::move(message));
    owes_word = false;
  }
  if (waiting_.empty() || probe_ != 0 || !std::exchange(may_probe_, false)) return;
  send(Ping{});
  probe_ = round_trips.pings();
}

void ReportPacer::adjust_budget(const RoundTrips& round_trips, Instant now) {
  // A parent's window keeps about one round trip of chunks waiting.
  const Instant::duration expected = (now < chunk_at_ + 2 * kHeartbeat ? 2 : 1) * round_trips.best();
  if (round_trips.answers() > outdated_pings_ && round_trips.latest() > expected + kLatePing) {
    budget_ = std::max(budget_ / 2, kLeastReportBudget);
    outdated_pings_ = round_trips.pings();
    probe_ = 0;
  }
  if (probe_ == 0 || round_trips.answers() < probe_) return;
  probe_ = 0;
  if (round_trips.latest() > round_trips.usual() + kPromptPing) return;
  left_ += budget_;
  budget_ = std::min(budget_ * 2, kMostReportBudget);
  may_probe_ = true;
}

PassedReport ReportPacer::take_next(Instant arrival) {
  while (lines_[turn_ % Lines].empty()) ++turn_;
  auto& line = lines_[turn_++ % Lines];
  Waiting waiting = std::move(waiting_.extract(line.begin()->second).mapped());
  line.erase(line.begin());
  waiting.passed.report.silent_seconds += std::chrono::duration<double>(arrival - waiting.made_at).count();
  return std::move(waiting.passed);
}

Instant::duration ReportPacer::longest_wait(Instant now) const {
  Instant oldest = now;
  for (const auto& line : lines_) {
    if (!line.empty()) oldest = std::min(oldest, line.begin()->first);
  }
  return now - oldest;
}

}  // namespace fanlog::link
