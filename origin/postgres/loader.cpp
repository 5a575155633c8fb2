#include "origin/postgres/loader.h"

#include <algorithm>

#include "origin/postgres/snapshot/load_gate.h"
#include "origin/postgres/snapshot/lock_watch.h"
#include "origin/postgres/snapshot/table_reader.h"
#include "origin/postgres/snapshot/visibility.h"
#include "origin/stream/frame_output.h"
#include "support/log.h"
#include "support/pacing.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr size_t kStepBytes = size_t{768} << 10U;
// How far a lane may run ahead of its fastest sink. A step is three frames.
constexpr FrameNumber kLeadFrames = 1024;
constexpr auto kPatienceWithSinks = 60s;
// Begins a resume token. One of 0.1.0 begins with its table's id instead, and does not name the key's order.
constexpr uint64_t kTokenWithOrder = 0;

Audience all_sinks(const std::vector<LoadJob>& jobs) {
  std::set<SinkId> sinks;
  for (const LoadJob& job : jobs) sinks.insert(job.audience.begin(), job.audience.end());
  return {sinks.begin(), sinks.end()};
}

class Load {
 public:
  Load(OriginShared& shared, LaneId lane, LaneWriter& writer, const std::stop_token& stop)
      : shared_(shared),
        lane_(lane),
        writer_(writer),
        stop_(stop),
        source_(shared.connect_with_timeouts(stop)),
        second_(shared.connect_with_timeouts(stop)),
        routing_(shared.stream) {
    await_visible_commits(source_, shared.recent_commits, stop);
  }

  // False if no sink of the job wants the table in the present scheme, or if it is not published yet. Calls
  // `takes_long` if the table is large.
  bool serve(const LoadJob& job, const std::function<void()>& takes_long) {
    if (auto newest = shared_.live.committed_scheme(); newest != scheme_) routing_.update(*(scheme_ = newest));
    const Routing::Views views = routing_.flowing_views(job.table, job.audience);
    if (views.size() != job.audience.size()) return false;

    const Table& table = views.front().second->table();
    TableRouter router(views);
    step_ = {.table = job.table, .attempts = job.attempts};
    try {
      if (!is_published(shared_, second_, table)) return false;
      copy(job, table, router, takes_long);
    } catch (const Unavailable&) {
      writer_.abort();
      throw;
    } catch (const Error& refusal) {
      writer_.abort();
      report_refusal(job, table, refusal);
    }
    return true;
  }

  // Holds the source's rows back until a sink can take them, so that a load does not fill the queues on its way.
  void await_sinks() const {
    await_room();
    const auto deadline = std::chrono::steady_clock::now() + kPatienceWithSinks;
    while (writer_.next_frame() > kLeadFrames && writer_.next_frame() > fastest_sink() + kLeadFrames) {
      if (std::chrono::steady_clock::now() > deadline) throw Unavailable("its sinks are not taking the rows");
      if (!rest(stop_, 50ms)) throw Unavailable("interrupted");
    }
  }

 private:
  // The wait is bounded, as a snapshot may be open.
  void await_room(LockWatch* watch = nullptr) const {
    const auto deadline = std::chrono::steady_clock::now() + kPatienceWithSinks;
    while (!stop_.stop_requested() && !shared_.queue.has_room(lane_)) {
      if (std::chrono::steady_clock::now() > deadline) throw Unavailable("the origin's queue is full");
      if (watch != nullptr) watch->give_way();
      rest(stop_, 10ms);
    }
    if (stop_.stop_requested()) throw Unavailable("interrupted");
  }

  FrameNumber fastest_sink() const {
    FrameNumber fastest = 0;
    for (const NodeReport& report : shared_.node.reports(shared_.stream)) {
      for (const LaneProgress& progress : report.role.lanes) {
        if (progress.lane == lane_) fastest = std::max(fastest, progress.applied);
      }
    }
    return fastest;
  }

  // The marker brings the live lane past the anchor. It also flushes the source's log, so that no crash can take back a
  // commit that the snapshot saw.
  void pass_anchor() {
    shared_.order(second_, [](LiveWriter& live) { live.lane().mark(); });
  }

  // Sealed, because the key may be of a row that the sink's rules keep from it.
  std::string encrypt_token(const TableReader::Bookmark& bookmark) const {
    std::string plain;
    put_varint(plain, kTokenWithOrder);
    put_sized(plain, bookmark.order);
    put_varint(plain, step_.table);
    for (const std::string& value : bookmark.key) put_sized(plain, value);
    return shared_.node.key().encrypt(plain);
  }

  TableReader::Bookmark open_token(const LoadJob& job) const {
    if (job.resume_token.empty()) return {};
    const std::string plain = shared_.node.key().decrypt(job.resume_token).value_or("");
    ByteReader reader(plain);
    TableReader::Bookmark bookmark;
    if (!reader.done() && ByteReader(plain).varint() == kTokenWithOrder) {
      reader.varint();
      bookmark.order = reader.sized();
    }
    if (reader.done() || reader.varint() != job.table) throw Error("the origin's key changed during the load");
    while (!reader.done()) bookmark.key.emplace_back(reader.sized());
    return bookmark;
  }

  void copy(const LoadJob& job, const Table& table, TableRouter& router, const std::function<void()>& takes_long) {
    TableReader reader(source_, table, open_token(job), job.in_one_snapshot);
    while (!reader.done()) {
      const TableReader::Range range = reader.begin_range();
      LockWatch watch(table.name.text(), range.process, [this]() -> pg::Connection& { return second_; });
      require_current_definition(shared_, second_, table.id);
      if (range.is_large) takes_long();
      pass_anchor();
      shared_.server.note_read(second_, to_lsn(range.anchor));
      step_.snapshot = range.snapshot;
      step_.anchor = range.anchor;
      step_.rows_expected = range.rows_expected;
      const auto end_step = [&] {
        if (range.ordered && !reader.bookmark().key.empty()) step_.resume_token = encrypt_token(reader.bookmark());
        step_.ends_table = reader.done();
        write_step(job);
      };
      size_t bytes = 0;
      writer_.begin({});
      while (const std::vector<Cell>* row = reader.next_row()) {
        watch.give_way();
        router.route(Operation::Insert, {}, *row, writer_);
        for (const Cell& cell : *row) bytes += cell.bytes.size() + 1;
        if (++bytes < kStepBytes) continue;
        end_step();
        await_room(&watch);
        bytes = 0;
        writer_.begin({});
      }
      end_step();
      if (!reader.done()) await_sinks();
    }
  }

  void write_step(const LoadJob& job) {
    writer_.put_event(step_, job.audience);
    writer_.commit({});
    ++step_.index;
  }

  // The anchor lets a sink first apply the DDL that may have been the cause.
  void report_refusal(const LoadJob& job, const Table& table, const Error& refusal) {
    source_ = shared_.connect_with_timeouts(stop_);
    const std::string_view reason = refusal.what();
    std::string remedy;
    if (reason.find("row-level security") != std::string_view::npos) {
      remedy = "; give the origin's role BYPASSRLS, as a load must see every row";
    } else if (reason.find("permission denied") != std::string_view::npos) {
      remedy = "; GRANT pg_read_all_data to the origin's role";
    }
    step_.failure = fmt::format("the source cannot read {}: {}{}", table.name.text(), reason, remedy);
    step_.anchor =
        to_source_position(static_cast<Lsn>(source_.execute("select pg_current_wal_insert_lsn() - '0/0'").integer()));
    log::warning("{}", step_.failure);
    pass_anchor();
    writer_.begin({});
    write_step(job);
  }

  OriginShared& shared_;
  LaneId lane_;
  LaneWriter& writer_;
  std::stop_token stop_;
  pg::Connection source_;
  // For markers and questions, while the first is busy with a read.
  pg::Connection second_;
  std::shared_ptr<const StreamScheme> scheme_;
  Routing routing_;
  LoadStep step_;
};

}  // namespace

void run_load(OriginShared& shared, LaneId lane, std::vector<LoadJob> jobs, const std::stop_token& stop) {
  LaneWriter writer({.epoch = shared.epoch(), .lane = lane, .addressees = all_sinks(jobs)},
                    queue_output(shared.node, shared.stream));
  log::info("loading {} tables for {} sinks", jobs.size(), all_sinks(jobs).size());
  auto job = jobs.begin();
  const auto give_back_from = [&](auto first) {
    std::for_each(first, jobs.end(), [&](const LoadJob& left) { shared.planner.give_back(left); });
    jobs.erase(first, jobs.end());
  };
  try {
    Load load(shared, lane, writer, stop);
    for (; job != jobs.end(); ++job) {
      load.await_sinks();
      // The tables behind a large one get a lane of their own.
      if (!load.serve(*job, [&] { give_back_from(job + 1); })) shared.planner.give_back(*job);
    }
  } catch (const Error& trouble) {
    if (!stop.stop_requested()) log::warning("a load pauses until its sinks ask again: {}", trouble.what());
    rest(stop, 1s);
  }
  if (writer.next_frame() > 0) writer.end_lane();
  give_back_from(job);
}

void end_unfinished_lanes(OriginShared& shared) {
  for (const LaneId lane : shared.queue.side_lanes()) {
    const std::optional<Frame> newest = shared.queue.newest(lane);
    if (newest && !newest->header().ends_lane) LaneWriter(*newest, queue_output(shared.node, shared.stream)).end_lane();
  }
}

}  // namespace fanlog
