#include "origin/postgres/wal/read_pace.h"

#include <algorithm>
#include <utility>

namespace fanlog::pg_source {
namespace {

using namespace std::chrono_literals;

// However quick the source is, a commit that travels alone costs each node about this much, and a message costs the
// walsender a send.
constexpr ReadPace::Time kLeastForCommit = 200us;
constexpr ReadPace::Time kLeastForMessage = 10us;
// A longer way is no sign of load. An asynchronous commit waits for the WAL writer even on an idle source.
constexpr ReadPace::Time kMostForCommit = 2ms;

// A burst of work that leaves less debt than this brings no nap.
constexpr ReadPace::Time kFreeDebt = 100ms;
constexpr int kDebtForNap = 2;
constexpr ReadPace::Time kLongestNap = 100ms;
// This is enough to share the cost of a frame. A longer nap only serves to keep a narrow window full.
constexpr ReadPace::Time kShortNap = 10ms;

}  // namespace

// The debt falls while the source is busy for less than two thirds of the time.
void ReadPace::pass_time(Time now) {
  if (is_sending_ && now_ < nap_end_ && now >= nap_end_) stall_ = nap_end_ - now_;
  const Time passed = std::max(now - std::exchange(now_, now), Time::zero());
  debt_ = std::clamp(debt_ - passed / 3 * 2, Time::zero(), kFreeDebt + kDebtForNap * kLongestNap);
}

void ReadPace::note_data(Time sent, std::optional<Time> committed) {
  debt_ += kLeastForMessage;
  if (committed) {
    const Time on_its_way = sent - std::max(*committed, std::exchange(last_commit_sent_, sent));
    debt_ += std::clamp(on_its_way, kLeastForCommit, kMostForCommit);
  }
  pass_time(sent);
  is_sending_ = true;
}

void ReadPace::note_keepalive(Time sent) {
  pass_time(sent);
  is_sending_ = false;
}

ReadPace::Time ReadPace::begin_nap(bool in_large_transaction) {
  // A walsender stalls when the socket's buffers are full. A nap that long would bound the throughput.
  if (std::exchange(stall_, Time::zero()) > nap_ / 4) debt_ = std::min(debt_, kFreeDebt + kDebtForNap * nap_ / 2);
  // A large transaction fills the window at once, and its commit may be the next message.
  const Time longest = window_is_narrow_ && !in_large_transaction ? kLongestNap : kShortNap;
  nap_ = std::clamp((debt_ - kFreeDebt) / kDebtForNap, Time::zero(), longest);
  nap_end_ = now_ + nap_;
  return nap_;
}

}  // namespace fanlog::pg_source
