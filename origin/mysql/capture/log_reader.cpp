// The sync paces the reading: a lone commit goes out at once, and what arrives during one sync becomes the next frame.
// The server is never told how far the origin has come, as it keeps its log by age alone.

#include "origin/mysql/capture/log_reader.h"

#include "origin/freshness_prover.h"
#include "origin/mysql/capture/continuity.h"
#include "origin/mysql/capture/dump.h"
#include "origin/mysql/capture/group_reader.h"
#include "origin/mysql/capture/log_poll.h"
#include "origin/mysql/capture/unfollowable.h"
#include "origin/requests.h"
#include "origin/status.h"
#include "origin/stream_end.h"
#include "support/log.h"

namespace fanlog::mysql_source {
namespace {

using namespace std::chrono_literals;

// Nothing wakes capture for a marker, so this is the longest that one waits on an idle source.
constexpr auto kIdlePatience = 15ms;
constexpr auto kLongestBurst = 50ms;
// After so many events in a row the server is sending a backlog, and a short gap is not worth a sync.
constexpr size_t kEventsOfBacklog = 256;
// Heartbeats come each second, but MariaDB sends none while it looks through a file for the first transaction.
constexpr auto kLongestSilence = 12s;
constexpr auto kLongestSearch = 5min;
// A replica takes a moment to connect to its primary.
constexpr auto kPatienceWithReplica = 1s;
// The client library keeps the memory of its largest packet.
constexpr size_t kEventThatBloats = size_t{32} << 20U;

// The status wants a number of bytes that only grows.
uint64_t rough_distance(BinlogPlace place) { return (uint64_t{place.file} << 31U) + place.offset; }

class LogReader {
 public:
  LogReader(const LogSession& session, const StreamPosition& start)
      : session_(session),
        live_(session.output.live),
        tracker_(session.server.tracker()),
        charsets_([this](const std::string& query) { return ask(query); }),
        catalog_(session.catalog.follow_log(session.origin, session.stop)),
        groups_(
            {live_, *catalog_, charsets_, tracker_, session.origin.markers, session.origin.folder, [this] { pace(); }},
            start),
        dump_(Dump::after(connect(), start.dump_after())),
        prover_(session.origin, live_),
        poll_(session, start.numbering),
        synced_frames_(live_.lane().next_frame()) {}

  void run() {
    try {
      while (!session_.stop.stop_requested() && (!wants_new_session_ || groups_.is_in_group())) {
        read_burst();
        groups_.reach_markers();
        tend();
      }
      live_.abort();
      live_.sync();
    } catch (const Unfollowable& unknown) {
      halt_at(unknown);
    }
  }

 private:
  std::unique_ptr<mysql::Connection> connect() const {
    std::unique_ptr<mysql::Connection> connection = session_.server.connect(session_.stop);
    connection->limit_silence(kLongestSilence);
    return connection;
  }

  std::string ask(const std::string& query) {
    if (!second_) second_ = connect();
    return second_->execute(query).string();
  }

  std::optional<LogEvent> poll_event(std::chrono::milliseconds patience) {
    try {
      return dump_.poll(patience);
    } catch (const mysql::SqlError& refusal) {
      if (refusal.number() != mysql::code::kBinlogUnreadable) throw;
      throw gap_error(session_.origin.name, describe_purge(groups_.position(), refusal));
    }
  }

  // Reads until the server has no more for now, a frame is full, or other work is due.
  void read_burst() {
    const Instant ends_at = steady_now() + kLongestBurst;
    const FrameNumber frame = live_.lane().next_frame();
    for (size_t events = 0; live_.lane().next_frame() == frame; ++events) {
      if (events % 256 == 255 && steady_now() > ends_at) return;
      const std::optional<LogEvent> event =
          poll_event(events == 0 ? kIdlePatience : (events < kEventsOfBacklog ? 0ms : 1ms));
      if (!event) return events == 0 ? note_silence() : void();
      silence_ = 0ms;
      has_file_ = has_file_ || event->type == EventType::FormatDescription;
      is_searching_ = is_searching_ && event->type != EventType::Heartbeat && !starts_group(event->type);
      wants_new_session_ = wants_new_session_ || event->size >= kEventThatBloats;
      groups_.read(*event, dump_.format());
    }
  }

  // Only the time spent waiting counts, as the origin itself may have been held up.
  void note_silence() {
    silence_ += kIdlePatience;
    if (silence_ > (is_searching_ ? kLongestSearch : kLongestSilence)) {
      throw Unavailable("it has sent nothing of its binary log for {} s", silence_ / 1s);
    }
  }

  void pace() {
    if (session_.stop.stop_requested()) throw Unavailable("interrupted");
    if (live_.lane().next_frame() != synced_frames_) tend();
  }

  // Does all that is due besides reading, and leaves the log on the source while the queue is full.
  void tend() {
    StreamQueue& queue = session_.origin.queue;
    for (bool is_full = false;; is_full = true) {
      sync(take_poll() || is_full);
      prover_.prove();
      if (queue.has_room(kLiveLane)) return;
      if (session_.stop.stop_requested()) throw Unavailable("interrupted");
      queue.signals().await_activity(queue.signals().activity(), 50ms);
    }
  }

  // A sync also saves checkpoints and releases frames, so one `is_due` now and then without any news.
  void sync(bool is_due) {
    LaneWriter& lane = live_.lane();
    // The server may purge log that holds nothing for the stream, so a restart must not need that.
    const bool is_ahead = is_due && !groups_.is_in_group() && synced_place_ < groups_.position().place;
    if (is_ahead && idle_progress_.due()) lane.mark_soon();
    const bool gathers = live_.bundle_wait() > 0ms;
    if (!is_due && (gathers || !lane.has_bundle()) && lane.next_frame() == synced_frames_) return;
    synced_place_ = place_in(gathers ? live_.sync_written() : live_.sync_what_fits());
    synced_frames_ = lane.next_frame();
    tracker_.set_synced(synced_place_);
  }

  // Capture counts as running only once the server has accepted its position. Returns whether an answer has come.
  bool take_poll() {
    if (!has_file_) return false;
    const BinlogPlace read_to = groups_.read_to();
    const std::optional<LogPoll::Answer> answer = poll_.step(read_to);
    if (!answer) return false;
    look_for_unlogged(*answer);
    note_freshness(*answer);
    const uint64_t read = rough_distance(read_to);
    const bool is_in_last_file = read_to.file >= answer->end.file;
    const uint64_t backlog =
        is_in_last_file ? std::max(rough_distance(answer->end), read) - read : answer->backlog_bytes;
    session_.output.status.set_progress(read, read + backlog);
    wants_new_session_ = wants_new_session_ || answer->has_better_host;
    second_.reset();
    return true;
  }

  // Lags count from the primary's commits, so they grow while the source is a replica that takes none.
  void note_freshness(const LogPoll::Answer& answer) {
    const auto& [lag, trouble] = answer.replica;
    if (lag) {
      const Instant moment = answer.moment - *lag;
      current_as_of_ = std::max(current_as_of_.value_or(moment), moment);
      prover_.note_log_end(*current_as_of_, position_at(answer.end));
    }
    Troubles& troubles = session_.origin.troubles();
    trouble ? troubles.raise(*trouble, kPatienceWithReplica) : troubles.cure(Activity::Capture, ReplicaWatch::kSubject);
  }

  // A restore of mysqldump's output stays out of the log, and only adds the dump's GTIDs to those that count as purged.
  // The server refuses the next dump for that, but lets a running one go on. A file that is really purged may have been
  // sent already, so an answer is judged only once the reading has passed its end.
  void look_for_unlogged(const LogPoll::Answer& answer) {
    const StreamPosition& at = groups_.position();
    if (at.passed.contains(answer.purged)) return suspect_until_.reset();
    if (!suspect_until_) suspect_until_ = {answer.end, answer.purged};
    if (at.place < suspect_until_->first) return;
    if (at.passed.contains(suspect_until_->second)) return suspect_until_.reset();
    throw gap_error(session_.origin.name, "its gtid_purged has transactions that were not in its binary log");
  }

  // Returns on a stop, or once the transaction has been skipped.
  void halt_at(const Unfollowable& unknown) {
    const OriginContext& origin = session_.origin;
    live_.abort();
    live_.sync();
    const Position position{origin.epoch(), live_.lane().next_frame()};
    const std::string place = groups_.describe_place();
    const Remedy remedy("{}{}To go on, run `fanlog skip {} {}`: every sink then loads its tables again",
                        unknown.remedy(), unknown.remedy().empty() ? "" : ". ", origin.name, to_string(position));
    session_.output.status.set_capture_trouble(
        Error(remedy, "the source's binary log has, at {}, {}", place, unknown.cause()), true);
    const std::optional<uint64_t> order = session_.output.requests.await_skip(origin.name, position, session_.stop);
    if (!order) return;
    groups_.skip();
    live_.sync();
    log::warning("passed over {}, so every table loads again", place);
    session_.output.requests.answer(*order, {.epoch = position.epoch, .frame = live_.lane().next_frame()});
  }

  const LogSession& session_;
  LiveWriter& live_;
  LogTracker& tracker_;
  // It serves the character sets, and is closed when it is not in use.
  std::unique_ptr<mysql::Connection> second_;
  Charsets charsets_;
  const std::unique_ptr<LogCatalog> catalog_;
  GroupReader groups_;
  Dump dump_;
  FreshnessProver prover_;
  LogPoll poll_;

  FrameNumber synced_frames_;
  BinlogPlace synced_place_;
  std::optional<Instant> current_as_of_;
  // The end and the purged GTIDs of the first answer that had some which the stream lacks.
  std::optional<std::pair<BinlogPlace, GtidState>> suspect_until_;
  Every idle_progress_{5s};
  std::chrono::milliseconds silence_{};
  bool has_file_ = false;
  bool is_searching_ = session_.control.is_mariadb();
  bool wants_new_session_ = false;
};

}  // namespace

void read_log(const LogSession& session, const StreamPosition& start) { LogReader(session, start).run(); }

}  // namespace fanlog::mysql_source
