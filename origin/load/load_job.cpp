// A load reads a table while the source goes on changing it, and a large table takes many snapshots. So each step of
// rows names its snapshot and an anchor, a source position after all that the snapshot saw. A sink takes the rows once
// its live lane has passed the anchor, and later replays the changes that the snapshots missed.
//
// A load waits for its sinks only between snapshots, and gives its connections up if that takes long. While a snapshot
// is open, the rows that the sinks cannot take yet go into the lane's spool.

#include "origin/load/load_job.h"

#include <algorithm>
#include <deque>

#include "origin/follow/followed_reads.h"
#include "origin/load/load_lane.h"
#include "origin/load/resume_token.h"
#include "origin/load/sink_filters.h"
#include "origin/load/visibility.h"
#include "origin/marker_wait.h"
#include "origin/stream/frame_output.h"
#include "origin/stream/live_writer.h"
#include "scheme/huge_rows.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

// A load keeps its turn for this long when another one waits, and its connections for this long while it is idle.
constexpr auto kTurnLength = 2s;
// When a table has waited this long for its sinks, the tables behind it move to another lane.
constexpr auto kPatienceOfLaterTables = 1s;
// A snapshot holds back the source's vacuum. So a read that has to wait in one gives up when it has sent nothing for
// this long and a sink is silent or in trouble, and in any case after the time that a step takes on the thinnest link.
constexpr auto kPatienceWithAbsentSink = 15s;
constexpr auto kPatienceInSnapshot = 10min;
// A node that is short of disk takes only its oldest lane. If that lane's load waits for a turn, the younger loads that
// hold the turns can send nothing, so they give their snapshots up after this long.
constexpr auto kPatienceAheadOfOlderLoad = 60s;
constexpr auto kWaitWorthShowing = 10s;
// This many steps hold a range of the usual size.
constexpr uint64_t kStepsInRange = 64;

// The lane ends before its table does, so that a slow sink does not hold a fast one back.
struct DivergedSinks : std::exception {};
// A load that waits for a lock lets another load have its turn.
struct YieldedTurn : std::exception {};

class NoSession : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

class Load {
 public:
  Load(LoadContext& context, Source& source, LaneId lane, const std::vector<LoadJob>& jobs, std::stop_token stop)
      : context_(context),
        origin_(context.origin),
        source_(source),
        stop_(std::move(stop)),
        id_(lane),
        sinks_(all_sinks(jobs)),
        later_jobs_(jobs.begin(), jobs.end()),
        lane_(context, lane, jobs) {}

  void run() {
    for (bool goes_on = true; goes_on && !later_jobs_.empty();) {
      const LoadJob job = std::move(later_jobs_.front());
      later_jobs_.pop_front();
      Routing::Views views = context_.sinks.flowing_views(job.table, job.audience);
      // The planner makes another job for the sinks that this leaves out.
      keep_views_of_one_read(views);
      if (!views.empty()) goes_on = serve(job, views);
      lock_wait_.reset();
      const Audience sent_to = lane_.end_table();
      context_.parked.release(job, sent_to);
      context_.planner.settle(job, sent_to);
    }
    close_session();
    lane_.end();
    give_back_later_jobs();
    context_.planner.end_lane(sinks_);
  }

 private:
  // The reading of one table.
  struct Read {
    const LoadJob& job;
    const Routing::Views& views;
    const Table& table;
    SinkFilters filters;
    Bookmark place;
    SourcePosition anchor;
    uint64_t rows = 0;
    bool has_begun = false;
    // Whether the sinks were each told how many rows to expect.
    bool has_told_each = false;
  };

  // Returns false if the lane has to end.
  bool serve(const LoadJob& job, const Routing::Views& views) {
    Read read{job, views, views.front().second->table(), SinkFilters(views)};
    name_ = read.table.name.text();
    lane_.begin_table(job, views);
    try {
      deliver_or_refuse(read);
      return true;
    } catch (const ObsoleteLoad&) {
      if (reader_) close_session();
      if (read.has_begun) log::info("the load of {} is cancelled, as no sink needs it any more", name_);
      return true;
    } catch (const DivergedSinks&) {
      close_session();
      log::info("the sinks that load {} go on apart, as some are much slower than others", name_);
      lane_.leave_rest_for_later();
    } catch (const NoSession& trouble) {
      close_session();
      note_failure(LoadFailures::kEveryTable, Trouble::of(Activity::Load, "", trouble), 0);
    } catch (Error& trouble) {
      close_session();
      trouble.add_context(fmt::format("the load of {} fails", name_));
      // A read in the key's order goes on where it has failed, so any further row is progress.
      note_failure(job.table, Trouble::of(Activity::Load, name_, trouble), read.place.key.empty() ? read.rows : 0);
    }
    return false;
  }

  void deliver_or_refuse(Read& read) {
    try {
      if (ParkedReads::is_its_token(read.job.resume_token)) {
        resume_parked(read);
      } else {
        read_table(read);
      }
      wait_until([&] { return lane_.spool().empty(); });
    } catch (const Unavailable&) {
      throw;
    } catch (const Error& refusal) {
      report_refusal(read, refusal);
    }
  }

  void resume_parked(Read& read) {
    std::optional<ParkedRead> parked = context_.parked.find(read.job);
    if (!parked || (parked->spool.has_binary_rows() && !read.job.takes_binary)) {
      throw Error("the origin no longer has the rest of its rows, so its load starts again");
    }
    lane_.resume(std::move(*parked));
    read.has_begun = true;
    wait_until([&] { return lane_.has_room(); });
    lane_.announce();
  }

  void read_table(Read& read) {
    read.place = read_resume_token(origin_.node.key(), read.job.table, read.job.resume_token);
    while (!reader_ || !reader_->done()) {
      await_next_range();
      if (!reader_ && !open_reader(read)) return;
      try {
        read_range(read);
      } catch (const YieldedTurn&) {
        close_session();
      }
    }
    close_reader();
    context_.failures.note_success(read.job.table);
  }

  // Returns false if the table's changes are not captured yet.
  bool open_reader(Read& read) {
    open_session();
    if (!read.has_begun && !session_->is_captured(read.table)) return false;
    if (lane_.announce()) log::info("loading {} tables for {} sinks", later_jobs_.size() + 1, sinks_.size());
    if (read.views.front().second->follow) {
      FollowSnapshot snapshot;
      markers_->run(*session_, [&](LiveWriter& live) { snapshot = live.follow_snapshot(); });
      reader_ = read_followed_rows(std::move(snapshot), read.views);
      return true;
    }
    reader_ = session_->read_table(read.table, {.after = read.place,
                                                .in_one_snapshot = read.job.in_one_snapshot,
                                                .may_keep_snapshot = true,
                                                .filters = read.filters.all(),
                                                .estimates_each_filter = !read.has_begun,
                                                .binary_columns = lane_.binary_columns(),
                                                .on_lock_wait = [this] { note_lock_wait(); }});
    return true;
  }

  void await_next_range() {
    if (holds_snapshot_) {
      const uint64_t range_bytes = kStepsInRange * origin_.limits.load_step_bytes;
      return await_sinks_in_snapshot([&] { return lane_.wants_range() || lane_.spool().has_room(range_bytes); });
    }
    wait_until([&] { return lane_.wants_range(); });
    if (session_ && steady_now() > turn_began_ + kTurnLength && context_.turns.is_awaited()) close_session();
  }

  void read_range(Read& read) {
    reader_->set_sinks_waiting(lane_.has_waiting_sink());
    const TableRange range = reader_->begin_range();
    const bool goes_on_in_snapshot = std::exchange(holds_snapshot_, true);
    lock_wait_.reset();
    session_->require_current_definition(read.table.id);
    if (range.is_large) give_back_later_jobs();
    if (range.anchor != std::exchange(read.anchor, range.anchor) || !goes_on_in_snapshot) {
      pass_anchor();
      session_->note_read(range.anchor);
    }
    LoadStep step = first_step_of(range, read);
    const auto end_step = [&] {
      read.place = reader_->bookmark();
      if (range.ordered && !read.place.key.empty()) {
        step.resume_token = make_resume_token(origin_.node.key(), read.job.table, read.place);
      }
      step.ends_table = reader_->done();
      lane_.end_step(step);
      step.rows_expected_by_attempt.clear();
      context_.failures.note_progress(read.job.table, read.rows);
    };
    const size_t step_bytes = origin_.limits.load_step_bytes;
    size_t bytes = 0;
    begin_step(0);
    while (const size_t passed = range.is_binary ? pass_binary_rows(read) : pass_row(read)) {
      bytes += passed;
      if (bytes < step_bytes) continue;
      end_step();
      begin_step(std::exchange(bytes, 0));
    }
    end_step();
    holds_snapshot_ = range.keeps_snapshot;
  }

  // These two return the bytes that they have passed from the reader to the lane, which is 0 at the range's end.
  size_t pass_row(Read& read) {
    const std::vector<Cell>* row = reader_->next_row();
    if (row == nullptr) return 0;
    lane_.put_row(*row);
    ++read.rows;
    size_t bytes = 1;
    for (const Cell& cell : *row) bytes += cell.bytes.size() + 1;
    return bytes;
  }

  size_t pass_binary_rows(Read& read) {
    const BinaryRows* rows = reader_->next_binary_rows(origin_.limits.load_step_bytes);
    if (rows == nullptr) return 0;
    lane_.put_binary_rows(*rows);
    read.rows += rows->count;
    return rows->bytes.size() + 1;
  }

  LoadStep first_step_of(const TableRange& range, Read& read) const {
    LoadStep step{.snapshot = range.snapshot, .anchor = range.anchor, .rows_expected = range.rows_expected};
    // Sinks of the release 0.1.0 know only of one figure for all.
    const bool tells_each = !std::exchange(read.has_begun, true) && !range.rows_by_filter.empty() &&
                            origin_.node.frame_format(origin_.stream) > kOldestFrameFormat;
    if (tells_each) step.rows_expected_by_attempt = read.filters.by_attempt(read.job, range.rows_by_filter);
    read.has_told_each = read.has_told_each || tells_each;
    if (read.has_told_each) step.rows_expected = 0;
    return step;
  }

  // Two steps leave the spool for each that is read, so a lane catches up with its reader if the sinks allow it. None
  // does after a huge row, which the reader still holds twice.
  void begin_step(size_t last_step_bytes) {
    if (stop_.stop_requested()) throw Unavailable("interrupted");
    lane_.follow_sinks();
    if (last_step_bytes < kHugeRowBytes && lane_.send_spooled_step()) lane_.send_spooled_step();
    await_sinks_in_snapshot([&] { return lane_.can_take_step(); });
    lane_.begin_step();
  }

  void await_sinks_in_snapshot(const std::function<bool()>& is_over) {
    if (is_over()) return;
    show_wait(
        disk_wait_, "disk",
        fmt::format("the load of {} holds a snapshot on the source at the pace of its sinks, as the origin's disk "
                    "has no room for its rows",
                    name_),
        fmt::format("Free space in {}", origin_.folder.string()));
    wait_until(is_over);
  }

  // Sends the spool meanwhile.
  void wait_until(const std::function<bool()>& is_over) {
    const Instant began = steady_now();
    std::optional<TroubleScope> queue_wait;
    for (Instant sent_at = began;;) {
      lane_.follow_sinks();
      if (is_over()) return;
      give_up_what_others_need(steady_now() - began);
      if (holds_snapshot_) require_progress_in_snapshot(steady_now() - sent_at);
      const bool has_sent = lane_.send_spooled_step();
      if (has_sent || lane_.has_room()) {
        queue_wait.reset();
      } else {
        show_wait(queue_wait, "queue", fmt::format("the load of {} waits for room in the origin's queue", name_));
      }
      if (has_sent) {
        sent_at = steady_now();
      } else {
        rest(stop_, std::clamp<Instant::duration>((steady_now() - sent_at) / 8, 5ms, 250ms));
      }
      if (stop_.stop_requested()) throw Unavailable("interrupted");
    }
  }

  void give_up_what_others_need(Instant::duration waited) {
    if (waited > kPatienceOfLaterTables) give_back_later_jobs();
    if (holds_snapshot_) {
      reader_->give_way();
    } else {
      if (waited > kTurnLength || (waited > 50ms && context_.turns.is_awaited())) close_session();
      if (lane_.is_held_by_slowest()) throw DivergedSinks();
    }
    if (lane_.spool().crowds_the_queue()) {
      throw Unavailable(Remedy("Free space in {}", origin_.folder.string()),
                        "the origin's disk is too full to keep the rows that its sinks have yet to take");
    }
  }

  void require_progress_in_snapshot(Instant::duration idle) const {
    if (idle < kPatienceWithAbsentSink) return;
    if (idle >= kPatienceAheadOfOlderLoad && context_.turns.is_awaited() && has_older_lane()) {
      throw Unavailable(Remedy("Free space in {}", origin_.folder.string()),
                        "its sinks take no rows and the origin's disk has no room for them, so it gives its snapshot "
                        "up for a load that waits");
    }
    const std::shared_ptr<const SinkStates> states = context_.sinks.states();
    const bool is_one_absent = std::any_of(sinks_.begin(), sinks_.end(), [&](SinkId sink) {
      const auto found = states->find(sink);
      return found != states->end() && !(found->second.is_reachable && found->second.is_working);
    });
    if (!is_one_absent && idle < kPatienceInSnapshot) return;
    throw Unavailable(Remedy("Free space in {}", origin_.folder.string()),
                      "a sink takes no rows and the origin's disk has no room for them, so its snapshot is given up");
  }

  // Whether a load that began before this one has yet to end. The oldest keeps its turn, so that loads on a thin
  // link cannot end each other for ever.
  bool has_older_lane() const {
    return std::ranges::any_of(origin_.queue.side_lanes(), [this](LaneId lane) {
      const std::optional<LaneState> state = origin_.queue.state(lane);
      return lane < id_ && state && !state->complete && !state->abandoned;
    });
  }

  void note_lock_wait() {
    show_wait(lock_wait_, "lock", fmt::format("the load of {} waits for a lock on that table in the source", name_));
    give_back_later_jobs();
    lane_.follow_sinks();
    while (lane_.send_spooled_step()) {
    }
    if (!holds_snapshot_ && context_.turns.is_awaited()) throw YieldedTurn();
  }

  void show_wait(std::optional<TroubleScope>& wait, std::string_view kind, std::string cause, std::string remedy = "") {
    if (wait) return;
    wait.emplace(origin_.queue.signals().troubles(),
                 Trouble{Activity::Load, fmt::format("{} {} {}", name_, kind, id_), Severity::Warning, std::move(cause),
                         std::move(remedy)},
                 kWaitWorthShowing);
  }

  void open_session() {
    if (session_) return;
    std::optional<TroubleScope> wait;
    show_wait(wait, "turn", fmt::format("the load of {} waits until another load has read its table", name_));
    turn_ = context_.turns.take(!std::exchange(has_had_turn_, true), stop_);
    turn_began_ = steady_now();
    wait.reset();
    try {
      markers_.emplace(origin_, source_, stop_);
      session_ = source_.connect_for_reading(origin_, ReadPurpose::Load, stop_);
      context_.failures.note_success(LoadFailures::kEveryTable);
    } catch (const Error& trouble) {
      throw NoSession(Remedy("{}", trouble.remedy()), "loads cannot connect to the source: {}", trouble.cause());
    }
    await_visible_commits(*session_, origin_, stop_);
    lane_.follow_sinks();
  }

  void close_reader() {
    reader_.reset();
    holds_snapshot_ = false;
    disk_wait_.reset();
  }

  void close_session() {
    close_reader();
    session_.reset();
    turn_.reset();
  }

  void give_back_later_jobs() {
    for (const LoadJob& job : std::exchange(later_jobs_, {})) context_.planner.give_back(job);
  }

  // The marker brings the live lane past the anchor. It also makes the source's log durable, so that no crash can take
  // back a commit that the snapshot saw.
  void pass_anchor() {
    origin_.markers.order(*session_, [](LiveWriter& live) { live.lane().mark_soon(); });
  }

  // The refusal carries an anchor, so that a sink first applies any DDL that may have caused it.
  void report_refusal(const Read& read, const Error& refusal) {
    close_reader();
    if (session_) session_->reset();
    open_session();
    const std::string remedy = session_->remedy_for_refusal(read.table);
    const std::string failure =
        fmt::format("the source cannot read {}: {}{}{}", name_, refusal.what(), remedy.empty() ? "" : "; ", remedy);
    const SourcePosition anchor = session_->log_end();
    pass_anchor();
    note_failure(read.job.table, {.activity = Activity::Load, .subject = name_, .cause = failure}, read.rows);
    lane_.send_failure(failure, anchor);
  }

  void note_failure(TableId table, const Trouble& trouble, uint64_t rows) {
    if (!stop_.stop_requested()) context_.failures.note_failure(table, trouble, rows, steady_now());
  }

  LoadContext& context_;
  const OriginContext& origin_;
  Source& source_;
  const std::stop_token stop_;
  const LaneId id_;
  const Audience sinks_;
  std::deque<LoadJob> later_jobs_;
  LoadLane lane_;
  // The name of the table that is being served.
  std::string name_;
  std::optional<TroubleScope> lock_wait_;
  std::optional<TroubleScope> disk_wait_;

  std::optional<MarkerWait> markers_;
  // Each of these three needs the one before it.
  ReadTurns::Turn turn_;
  std::unique_ptr<ReadSession> session_;
  std::unique_ptr<TableReader> reader_;
  Instant turn_began_;
  bool has_had_turn_ = false;
  bool holds_snapshot_ = false;
};

}  // namespace

void run_load(LoadContext& context, Source& source, LaneId lane, const std::vector<LoadJob>& jobs,
              const std::stop_token& stop) {
  Load(context, source, lane, jobs, stop).run();
}

void end_unfinished_load_lanes(const OriginContext& origin) {
  for (const LaneId lane : origin.queue.side_lanes()) {
    const std::optional<Frame> newest = origin.queue.newest(lane);
    if (newest && !newest->header().ends_lane) LaneWriter(*newest, queue_output(origin.node, origin.stream)).end_lane();
  }
}

}  // namespace fanlog
