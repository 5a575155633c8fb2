#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "relay/net/message.h"
#include "relay/net/round_trips.h"

namespace fanlog::link {

// Sends one stream's reports up one session, no faster than the link takes them. A relay with a thousand sinks makes
// 200 kB of reports a second, behind which its pings and its credit would wait for ever on a thin link.
//
// Each second has a budget of bytes. It doubles whenever it was too small and a ping behind the reports still came back
// promptly, and it halves when pings are late. A report that waits is replaced by its node's next one.
class ReportPacer {
 public:
  explicit ReportPacer(std::string own_name) : own_name_(std::move(own_name)) {}

  void add(const PassedReport& passed, Instant now);
  // A chunk has come down the link. The answers to pings wait behind such chunks, which is not the fault of reports.
  void on_chunk(Instant now) { chunk_at_ = now; }
  // Sends what the budget allows. Call it after messages, and a few times a second.
  void advance(const RoundTrips& round_trips, Instant now, const std::function<void(Body)>& send);

 private:
  // These take turns, so that none of them starves the others.
  enum Line : size_t { Own, Urgent, Routine, Lines };

  struct Waiting {
    PassedReport passed;
    Instant made_at;
    // When the first of the reports that it has replaced began to wait.
    Instant since;
  };

  Line line_of(const PassedReport& passed) const;
  void adjust_budget(const RoundTrips& round_trips, Instant now);
  PassedReport take_next(Instant arrival);
  Instant::duration longest_wait(Instant now) const;

  const std::string own_name_;
  std::map<std::string, Waiting> waiting_;
  std::array<std::set<std::pair<Instant, std::string>>, Lines> lines_;
  size_t turn_ = 0;

  int64_t budget_ = int64_t{16} << 10U;
  // What is left of this second's budget. A large report leaves a debt.
  int64_t left_ = 0;
  Instant refill_at_;
  Instant chunk_at_;
  // The number of the ping that follows a spent budget, until it is answered.
  uint64_t probe_ = 0;
  bool may_probe_ = false;
  // Pings up to this number were sent before the budget last shrank, and say nothing of the present one.
  uint64_t outdated_pings_ = 0;
};

}  // namespace fanlog::link
