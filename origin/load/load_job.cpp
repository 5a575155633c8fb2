// A load reads a table while the source goes on changing it, and a large table takes many snapshots. So each step of
// rows names its snapshot and an anchor, a source position after all that the snapshot saw. A sink takes the rows once
// its live lane has passed the anchor, and later replays the changes that the snapshots missed.

#include "origin/load/load_job.h"

#include <algorithm>

#include "origin/load/visibility.h"
#include "origin/stream/frame_output.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatienceWithSinks = 60s;
// A resume token begins with this number. A token from 0.1.0 begins with its table's id instead, and does not say in
// which order the key was read.
constexpr uint64_t kTokenWithOrder = 0;

Audience all_sinks(const std::vector<LoadJob>& jobs) {
  std::set<SinkId> sinks;
  for (const LoadJob& job : jobs) sinks.insert(job.audience.begin(), job.audience.end());
  return {sinks.begin(), sinks.end()};
}

class Load {
 public:
  Load(const OriginContext& origin, Source& source, LaneId lane, LaneWriter& writer, const std::stop_token& stop)
      : origin_(origin),
        lane_(lane),
        writer_(writer),
        stop_(stop),
        session_(source.connect_for_reading(origin, ReadPurpose::Load, stop)),
        routing_(origin.stream) {
    await_visible_commits(*session_, origin, stop);
  }

  // Returns false if a sink of the job does not want the table in the present scheme, or if the table's changes are not
  // captured yet. It calls `takes_long` if the table is large.
  bool serve(const LoadJob& job, const std::function<void()>& takes_long) {
    if (auto newest = origin_.live.committed_scheme(); newest != scheme_) routing_.update(*(scheme_ = newest));
    const Routing::Views views = routing_.flowing_views(job.table, job.audience);
    if (views.size() != job.audience.size()) return false;

    const Table& table = views.front().second->table();
    TableRouter router(views);
    step_ = {.table = job.table, .attempts = job.attempts};
    try {
      if (!session_->is_captured(table)) return false;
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
    const auto deadline = steady_now() + kPatienceWithSinks;
    const uint64_t lead = origin_.limits.load_lead_frames;
    while (writer_.next_frame() > lead && writer_.next_frame() > fastest_sink() + lead) {
      if (steady_now() > deadline) throw Unavailable("its sinks are not taking the rows");
      if (!rest(stop_, 50ms)) throw Unavailable("interrupted");
    }
  }

 private:
  // The wait is bounded, because an open snapshot holds back the source's cleanup for as long as it lasts.
  void await_room(TableReader* open_reader = nullptr) const {
    const auto deadline = steady_now() + kPatienceWithSinks;
    while (!stop_.stop_requested() && !origin_.queue.has_room(lane_)) {
      if (steady_now() > deadline) throw Unavailable("the origin's queue is full");
      if (open_reader != nullptr) open_reader->give_way();
      rest(stop_, 10ms);
    }
    if (stop_.stop_requested()) throw Unavailable("interrupted");
  }

  FrameNumber fastest_sink() const {
    FrameNumber fastest = 0;
    for (const NodeReport& report : origin_.node.reports(origin_.stream)) {
      for (const LaneProgress& progress : report.role.lanes) {
        if (progress.lane == lane_) fastest = std::max(fastest, progress.applied);
      }
    }
    return fastest;
  }

  // The marker brings the live lane past the anchor. It also makes the source's log durable, so that no crash can take
  // back a commit that the snapshot saw.
  void pass_anchor() {
    origin_.markers.order(*session_, [](LiveWriter& live) { live.lane().mark_soon(); });
  }

  // The token is encrypted, because the key may be of a row that the sink's rules keep from it.
  std::string encrypt_token(const Bookmark& bookmark) const {
    std::string plain;
    put_varint(plain, kTokenWithOrder);
    put_sized(plain, bookmark.order);
    put_varint(plain, step_.table);
    for (const std::string& value : bookmark.key) put_sized(plain, value);
    return origin_.node.key().encrypt(plain);
  }

  Bookmark decrypt_token(const LoadJob& job) const {
    if (job.resume_token.empty()) return {};
    const std::string plain = origin_.node.key().decrypt(job.resume_token).value_or("");
    ByteReader reader(plain);
    Bookmark bookmark;
    if (!reader.done() && ByteReader(plain).varint() == kTokenWithOrder) {
      reader.varint();
      bookmark.order = reader.sized();
    }
    if (reader.done() || reader.varint() != job.table) throw Error("the origin's key changed during the load");
    while (!reader.done()) bookmark.key.emplace_back(reader.sized());
    return bookmark;
  }

  void copy(const LoadJob& job, const Table& table, TableRouter& router, const std::function<void()>& takes_long) {
    const std::unique_ptr<TableReader> opened =
        session_->read_table(table, {.after = decrypt_token(job), .in_one_snapshot = job.in_one_snapshot});
    TableReader& reader = *opened;
    const size_t step_bytes = origin_.limits.load_step_bytes;
    while (!reader.done()) {
      const TableRange range = reader.begin_range();
      session_->require_current_definition(table.id);
      if (range.is_large) takes_long();
      pass_anchor();
      session_->note_read(range.anchor);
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
        router.route(Operation::Insert, {}, *row, writer_);
        for (const Cell& cell : *row) bytes += cell.bytes.size() + 1;
        if (++bytes < step_bytes) continue;
        end_step();
        await_room(&reader);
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

  // The refusal carries an anchor, so that a sink first applies any DDL that may have caused it.
  void report_refusal(const LoadJob& job, const Table& table, const Error& refusal) {
    session_->reset();
    const std::string remedy = session_->remedy_for_refusal(table);
    step_.failure = fmt::format("the source cannot read {}: {}{}{}", table.name.text(), refusal.what(),
                                remedy.empty() ? "" : "; ", remedy);
    step_.anchor = session_->log_end();
    log::warning("{}", step_.failure);
    pass_anchor();
    writer_.begin({});
    write_step(job);
  }

  const OriginContext& origin_;
  LaneId lane_;
  LaneWriter& writer_;
  std::stop_token stop_;
  const std::unique_ptr<ReadSession> session_;
  std::shared_ptr<const StreamScheme> scheme_;
  Routing routing_;
  LoadStep step_;
};

}  // namespace

void run_load(const OriginContext& origin, Source& source, LoadPlanner& planner, LaneId lane, std::vector<LoadJob> jobs,
              const std::stop_token& stop) {
  LaneWriter writer({.epoch = origin.epoch(), .lane = lane, .addressees = all_sinks(jobs)},
                    queue_output(origin.node, origin.stream, origin.limits.lanes));
  log::info("loading {} tables for {} sinks", jobs.size(), all_sinks(jobs).size());
  auto job = jobs.begin();
  const auto give_back_from = [&](auto first) {
    std::for_each(first, jobs.end(), [&](const LoadJob& left) { planner.give_back(left); });
    jobs.erase(first, jobs.end());
  };
  try {
    Load load(origin, source, lane, writer, stop);
    for (; job != jobs.end(); ++job) {
      load.await_sinks();
      // If this table turns out to be large, the remaining jobs go back to the planner, so that they need not wait for
      // it.
      if (!load.serve(*job, [&] { give_back_from(job + 1); })) planner.give_back(*job);
    }
  } catch (const Error& trouble) {
    if (!stop.stop_requested()) log::warning("a load pauses until its sinks ask again: {}", trouble.what());
    rest(stop, 1s);
  }
  if (writer.next_frame() > 0) writer.end_lane();
  give_back_from(job);
}

void end_unfinished_load_lanes(const OriginContext& origin) {
  for (const LaneId lane : origin.queue.side_lanes()) {
    const std::optional<Frame> newest = origin.queue.newest(lane);
    if (newest && !newest->header().ends_lane) LaneWriter(*newest, queue_output(origin.node, origin.stream)).end_lane();
  }
}

}  // namespace fanlog
