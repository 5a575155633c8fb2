#include "sink/postgres/locks/lock_watch.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "support/log.h"

namespace fanlog::pg {
namespace {

using namespace std::chrono_literals;

// A blocker that goes on for longer than this after a try is no short reader.
constexpr auto kLongestShortReader = 5s;
// This bounds a try when it is not known who is in the way.
constexpr std::chrono::milliseconds kLongestBlindTry = 4s;
// A transaction that has worked for this long is not given up unless someone waits for it.
constexpr auto kCostlyAfter = 1s;
// The main connection is not read while the probe works, so the probe gets little time.
constexpr auto kProbeTimeout = 2s;
constexpr auto kPauseAfterNoProbe = 30s;
// Looks follow each other within this time while one statement waits. A longer gap was spent on other statements.
constexpr auto kLongestGap = 250ms;

LockWait wait_for(std::string lock, const std::vector<Blocker>& blockers) {
  LockWait wait{.lock = std::move(lock)};
  for (const Blocker& blocker : blockers) wait.holders.push_back(blocker.holder);
  return wait;
}

}  // namespace

void LockWatch::attach(Connection& connection) {
  if (options_.observer == nullptr) return;
  LockRetry& retry = options_.observer->lock_retry();
  if (std::exchange(retry.must_wait, false)) wait_for_blockers(connection, retry);
  pid_ = connection.execute("select pg_backend_pid()").string();
}

void LockWatch::wait_for_blockers(Connection& connection, LockRetry& retry) {
  if (retry.blockers.empty()) {
    for (const Steady::time_point end = Steady::now() + 3 * retry.patience; Steady::now() < end; pause(250ms)) {
      options_.observer->on_lock_wait({.lock = retry.lock}, "");
    }
    retry.patience = std::min(2 * retry.patience, kLongestBlindTry);
    return;
  }
  // The server cancels an autovacuum for a statement that has waited for deadlock_timeout, so it is not waited for
  // until a try has lasted that long. One that outlasts such a try works against wraparound.
  const std::chrono::milliseconds deadlock_timeout(
      connection.execute("select setting from pg_settings where name = 'deadlock_timeout'").integer());
  const auto may_yield = [&](const Blocker& one) { return one.is_autovacuum && retry.patience <= deadlock_timeout; };
  const Steady::time_point start = Steady::now();
  while (true) {
    const std::vector<Blocker> blockers = find_blockers(connection, retry.blockers);
    if (std::all_of(blockers.begin(), blockers.end(), may_yield)) break;
    options_.observer->on_lock_wait(wait_for(retry.lock, blockers), "");
    pause(std::clamp<Steady::duration>((Steady::now() - start) / 10, 20ms, 500ms));
  }
  const auto outlasted = std::chrono::ceil<std::chrono::milliseconds>(Steady::now() - start);
  retry.patience = outlasted > kLongestShortReader ? LockRetry().patience : 2 * retry.patience + outlasted;
}

void LockWatch::pause(Steady::duration time) const {
  for (const Steady::time_point end = Steady::now() + time; Steady::now() < end;) {
    if (options_.interrupted()) throw Unavailable("interrupted");
    std::this_thread::sleep_for(20ms);
  }
}

std::string LockWatch::guard() {
  if (pid_.empty() || (guard_ != Guard::None && guard_ != Guard::ForRows)) return "";
  const LockRetry& retry = options_.observer->lock_retry();
  const bool wants_probe = retry.failed_tries > 0 || Steady::now() - began_at_ > kCostlyAfter;
  guard_ = wants_probe && open_probe() ? Guard::ByProbe : Guard::ByTimeout;
  look_again_soon();
  return fmt::format("set local lock_timeout = {}", guard_ == Guard::ByProbe ? 0 : retry.patience.count());
}

std::string LockWatch::guard_rows() {
  if (pid_.empty() || guard_ != Guard::None) return "";
  guard_ = Guard::ForRows;
  look_again_soon();
  return "set local lock_timeout = '300ms'";
}

void LockWatch::on_commit() {
  guard_ = Guard::None;
  waited_ = {};
  seen_.reset();
  probe_.reset();
}

// A guarded transaction is looked at early enough to see who is in its way before its lock_timeout.
void LockWatch::look_again_soon() {
  last_look_ = Steady::now();
  next_look_ = last_look_ + (guard_ == Guard::None ? 750ms : 50ms);
}

bool LockWatch::open_probe() {
  probe_deadline_ = Steady::now() + kProbeTimeout;
  if (probe_ || Steady::now() < no_probe_until_) return probe_.has_value();
  try {
    probe_.emplace(options_.url,
                   ConnectionOptions{.application_name = "fanlog_" + options_.sink + " locks", .interrupted = [this] {
                                       return options_.interrupted() || Steady::now() > probe_deadline_;
                                     }});
  } catch (const Error& failure) {
    lose_probe(failure);
  }
  return probe_.has_value();
}

void LockWatch::lose_probe(const Error& failure) {
  log::debug("cannot look at the target's locks: {}", failure.what());
  probe_.reset();
  no_probe_until_ = Steady::now() + kPauseAfterNoProbe;
}

bool LockWatch::wants_to_give_up() {
  if (pid_.empty() || Steady::now() < next_look_) return false;
  bool holds_readers_up = false;
  try {
    holds_readers_up = open_probe() && look();
  } catch (const Error& failure) {
    lose_probe(failure);
  }
  look_again_soon();
  // Without its probe, nothing would end this transaction's wait.
  has_given_up_ = guard_ == Guard::ByProbe && (holds_readers_up || !probe_);
  return has_given_up_;
}

// Returns whether the sink has waited, and kept others waiting, for as long as this try may.
bool LockWatch::look() {
  seen_ = find_wait(*probe_, pid_);
  if (!seen_) {
    options_.observer->on_no_lock_wait();
    return false;
  }
  options_.observer->on_lock_wait(wait_for(seen_->lock, find_blockers(*probe_, seen_->blockers)), seen_->table);
  if (guard_ != Guard::None) waited_ += std::min<Steady::duration>(Steady::now() - last_look_, kLongestGap);
  const std::chrono::duration<double> patience = options_.observer->lock_retry().patience;
  return waited_ >= patience && seen_->queued_seconds >= patience.count();
}

void LockWatch::throw_if_busy(const Error& failure) {
  const auto* refusal = dynamic_cast<const SqlError*>(&failure);
  const bool has_timeout = guard_ == Guard::ByTimeout || guard_ == Guard::ForRows;
  const bool timed_out = has_timeout && refusal != nullptr && refusal->sqlstate() == "55P03";
  if (!timed_out && !has_given_up_) return;
  LockRetry& retry = options_.observer->lock_retry();
  ++retry.failed_tries;
  retry.must_wait = true;
  retry.blockers = seen_ ? seen_->blockers : "";
  retry.lock = seen_ ? seen_->lock : "a lock on the target";
  if (!seen_) options_.observer->on_lock_wait({.lock = retry.lock}, "");
  throw LockBusy("the sink has stopped waiting for {}, so as not to hold up the target's readers", retry.lock);
}

}  // namespace fanlog::pg
