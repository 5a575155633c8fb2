#include "origin/postgres/watch/silence_watch.h"

#include <memory>
#include <utility>

#include "origin/postgres/watch/holding_transactions.h"
#include "support/log.h"
#include "support/runtime/pacing.h"
#include "support/text/units.h"

namespace fanlog::pg_source {
namespace {

using namespace std::chrono_literals;

constexpr auto kSilenceBeforeLooking = 5s;
constexpr auto kTimeBetweenLooks = 3s;
// A server that refuses a connection does so at once. A failure that takes this long says that it cannot be reached.
constexpr auto kSlowFailure = 2s;
constexpr auto kTimeForAProcessToEnd = 2s;

// The start tells it from a later process with the same pid, and from one on another server.
struct Backend {
  int64_t pid = 0;
  std::string start;

  pg::Parameters parameters() const { return {std::to_string(pid), start}; }
};

constexpr const char* kBackendRow = "from pg_stat_activity where pid = $1 and concat(backend_start) = $2";

// Returns whether the process is gone. A frozen one ends only when it runs again.
bool end_backend(pg::Connection& source, const Backend& backend, const std::stop_token& stop) {
  try {
    source.execute(fmt::format("select pg_terminate_backend(pid) {}", kBackendRow), backend.parameters());
  } catch (const pg::SqlError& refusal) {
    log::debug("the source's process {} cannot be ended: {}", backend.pid, refusal.what());
  }
  const Instant deadline = steady_now() + kTimeForAProcessToEnd;
  while (source.execute(fmt::format("select {}", kBackendRow), backend.parameters()).rows() > 0) {
    if (steady_now() >= deadline) return false;
    if (!rest(stop, 20ms)) throw Unavailable("interrupted");
  }
  return true;
}

Remedy remedy_for_frozen(const Backend& backend) {
  return Remedy(
      "On the source's host, see with `ps -o stat,wchan -p {0}` why it hangs. If it is stopped, run `kill -CONT {0}`",
      backend.pid);
}

class SilenceWatch {
 public:
  SilenceWatch(Backend backend, SourceConnection kind, const OriginContext& origin, const SourceServer& server,
               std::stop_token stop)
      : backend_(std::move(backend)), kind_(kind), origin_(origin), server_(server), stop_(std::move(stop)) {}
  SilenceWatch(const SilenceWatch&) = delete;
  SilenceWatch& operator=(const SilenceWatch&) = delete;
  ~SilenceWatch() { end_silence(); }

  void on_silence(Instant::duration silence) {
    if (silence == 0s) return end_silence();
    if (silence < kSilenceBeforeLooking || (episode_ && steady_now() < episode_->looked_at + kTimeBetweenLooks)) return;
    if (!episode_) episode_ = Episode();
    const std::string complaint = fmt::format("{} has sent nothing for {}", name(), format_duration(silence));
    const bool is_dead = look(complaint);
    episode_->looked_at = steady_now();
    // The first such look may have come just as the process answered.
    if (std::exchange(episode_->seemed_dead, is_dead) && is_dead) give_up(complaint);
  }

 private:
  // What is kept during one silence.
  struct Episode {
    std::optional<pg::Connection> probe;
    Instant looked_at;
    bool seemed_dead = false;
    // It changes if the process has done any work.
    std::string trace;
  };

  bool is_walsender() const { return kind_ == SourceConnection::Walsender; }
  Activity activity() const { return kind_ == SourceConnection::Catalog ? Activity::Catalog : Activity::Capture; }
  std::string subject() const { return fmt::format("pid {}", backend_.pid); }
  std::string name() const {
    return fmt::format("the source's {} (pid {})", is_walsender() ? "walsender" : "backend", backend_.pid);
  }

  void show(Severity severity, const Error& error) {
    origin_.queue.signals().troubles().raise(Trouble::of(activity(), subject(), error, severity));
  }

  void end_silence() {
    if (episode_) origin_.queue.signals().troubles().cure(activity(), subject());
    episode_.reset();
  }

  pg::Connection open_probe() const {
    pg::Connection probe = server_.connect(stop_);
    probe.on_silence([](Instant::duration silence) {
      if (silence > kSilenceBeforeLooking) throw Unavailable("the source does not answer");
    });
    return probe;
  }

  // Shows what the process is doing, and returns whether the connection seems dead.
  bool look(const std::string& complaint) {
    const Instant began = steady_now();
    if (!episode_->probe) show(Severity::Warning, Error("{}", complaint));
    try {
      if (!episode_->probe) episode_->probe = open_probe();
      return look_with(*episode_->probe, complaint);
    } catch (const Error& failure) {
      if (stop_.stop_requested()) throw;
      episode_->probe.reset();
      show(Severity::Warning, Error("{}, and the origin cannot ask why: {}", complaint, failure.what()));
      return steady_now() >= began + kSlowFailure;
    }
  }

  // PostgreSQL counts a bulk read's wait for a standby among the waits for the client, which it is not.
  bool look_with(pg::Connection& probe, const std::string& complaint) {
    const pg::Result process = probe.execute(fmt::format(R"(
      select case wait_event when 'WaitForStandbyConfirmation' then 'Standby' else wait_event_type end,
             concat(wait_event, (select (total_bytes, spill_bytes, stream_bytes)
                                 from pg_stat_replication_slots where slot_name = application_name)) {})",
                                                         kBackendRow),
                                             backend_.parameters());
    if (process.rows() == 0 || process.text() == "Client" || process.text() == "Activity") return true;
    const std::string before = std::exchange(episode_->trace, process.string(0, 1));
    if (process.text() == "Lock") {
      const Severity severity = activity() == Activity::Capture ? Severity::Error : Severity::Warning;
      show(severity, Error("{}, as it waits for {}", complaint,
                           describe_holders(transactions_blocking(probe, backend_.pid), "a lock")));
    } else if (process.text() == "Standby") {
      show(Severity::Warning, Error("{}, as it waits for a standby in synchronized_standby_slots", complaint));
    } else if (!before.empty() && before != episode_->trace && activity() == Activity::Capture) {
      origin_.node.note_progress(origin_.stream);
      origin_.queue.signals().troubles().cure(activity(), subject());
    } else {
      show(Severity::Warning, Error("{}. It is {}, or else it hangs", complaint,
                                    is_walsender() ? "decoding a large transaction" : "at work on a long statement"));
    }
    return false;
  }

  [[noreturn]] void give_up(const std::string& complaint) {
    // No other connection can capture while one of these two has its process.
    const bool is_in_the_way = is_walsender() || kind_ == SourceConnection::Capture;
    while (episode_->probe && !end_backend(*episode_->probe, backend_, stop_) && is_in_the_way) {
      show(Severity::Error, Error(remedy_for_frozen(backend_),
                                  "{} does not answer. It was told to end and has not, and it still holds the {}",
                                  name(), is_walsender() ? "replication slot" : "origin's lock"));
    }
    throw Unavailable("{}, so the origin connects again", complaint);
  }

  const Backend backend_;
  const SourceConnection kind_;
  const OriginContext& origin_;
  const SourceServer& server_;
  const std::stop_token stop_;
  std::optional<Episode> episode_;
};

}  // namespace

void watch_for_silence(pg::Connection& connection, SourceConnection kind, const OriginContext& origin,
                       const SourceServer& server, const std::stop_token& stop) {
  const pg::Result own =
      connection.execute("select pid, concat(backend_start) from pg_stat_activity where pid = pg_backend_pid()");
  const auto watch =
      std::make_shared<SilenceWatch>(Backend{own.integer(), own.string(0, 1)}, kind, origin, server, stop);
  connection.on_silence([watch](Instant::duration silence) { watch->on_silence(silence); });
}

void end_former_walsender(pg::Connection& source, const std::string& slot, const std::stop_token& stop) {
  // A walsender of another name is some other tool's, and is left alone.
  const pg::Result former = source.execute(R"(
    select pid, concat(backend_start) from pg_replication_slots join pg_stat_activity on pid = active_pid
    where slot_name = $1 and application_name = $1 and backend_type = 'walsender' and database = current_database())",
                                           {slot});
  if (former.rows() == 0) return;
  const Backend backend{former.integer(), former.string(0, 1)};
  if (end_backend(source, backend, stop)) return;
  throw Unavailable(remedy_for_frozen(backend),
                    "the origin's former walsender (pid {}) was told to end and has not, and it still holds the "
                    "replication slot",
                    backend.pid);
}

}  // namespace fanlog::pg_source
