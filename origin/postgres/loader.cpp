#include "origin/postgres/loader.h"

#include <algorithm>

#include "origin/postgres/table_reader.h"
#include "support/log.h"
#include "support/pacing.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr size_t kStepBytes = size_t{768} << 10U;
// How far a lane may run ahead of its fastest sink. A step is three frames.
constexpr FrameNumber kLeadFrames = 1024;
constexpr auto kPatienceWithSinks = 60s;

LaneWriter::Output output_of(OriginShared& shared) {
  return {[&shared] { return shared.node.key(); },
          [&shared](const Frame& frame) { log::or_die([&] { shared.queue.append(frame); }); }};
}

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
        source_(shared.connect(stop)),
        routing_(shared.name) {
    await_visible_commits();
  }

  // False if no sink of the job wants the table in the present scheme.
  bool serve(const LoadJob& job) {
    if (auto newest = shared_.live.committed_scheme(); newest != scheme_) routing_.update(*(scheme_ = newest));
    Routing::Views views = routing_.views(job.table);
    std::erase_if(views, [&](const auto& view) {
      return !view.second->flows() || !std::binary_search(job.audience.begin(), job.audience.end(), view.first);
    });
    if (views.size() != job.audience.size()) return false;

    const Table& table = views.front().second->table();
    TableRouter router(views);
    step_ = {.table = job.table, .attempts = job.attempts};
    try {
      copy(job, table, router);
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
    const auto deadline = std::chrono::steady_clock::now() + kPatienceWithSinks;
    while (writer_.next_frame() > kLeadFrames && writer_.next_frame() > fastest_sink() + kLeadFrames) {
      if (std::chrono::steady_clock::now() > deadline) throw Unavailable("its sinks are not taking the rows");
      if (!rest(stop_, 50ms)) throw Unavailable("interrupted");
    }
  }

 private:
  FrameNumber fastest_sink() const {
    FrameNumber fastest = 0;
    for (const NodeReport& report : shared_.node.reports(shared_.name)) {
      for (const LaneProgress& progress : report.role.lanes) {
        if (progress.lane == lane_) fastest = std::max(fastest, progress.applied);
      }
    }
    return fastest;
  }

  // See RecentCommits. Those that wait for a synchronous standby may be older than this run of the origin.
  void await_visible_commits() {
    std::vector<uint64_t> unseen = shared_.recent_commits.list();
    const pg::Result waiting = source_.execute(R"(
      select open from pg_stat_activity join (select pg_snapshot_xmax(pg_current_snapshot())::text::int8 as near) n on true,
        lateral (select near + ((backend_xid::text::int8 - near + 2147483648) & 4294967295) - 2147483648 as open) o
      where wait_event = 'SyncRep' and backend_xid is not null)");
    for (int row = 0; row < waiting.rows(); ++row) unseen.push_back(static_cast<uint64_t>(waiting.integer(row)));
    while (true) {
      const Snapshot snapshot = current_snapshot(source_);
      std::erase_if(unseen, [&](uint64_t transaction) { return snapshot.saw(transaction); });
      if (unseen.empty()) return;
      if (!rest(stop_, 20ms)) throw Unavailable("interrupted");
    }
  }

  // Sealed, because the key may be of a row that the sink's rules keep from it.
  std::string seal_token(const TableReader::Key& key) const {
    std::string plain;
    put_varint(plain, step_.table);
    for (const std::string& value : key) put_sized(plain, value);
    return shared_.node.key().seal(plain);
  }

  TableReader::Key open_token(const LoadJob& job) const {
    if (job.resume_token.empty()) return {};
    const std::string plain = shared_.node.key().unseal(job.resume_token).value_or("");
    ByteReader reader(plain);
    if (reader.done() || reader.varint() != job.table) throw Error("the origin's key changed during the load");
    TableReader::Key key;
    while (!reader.done()) key.emplace_back(reader.sized());
    return key;
  }

  void copy(const LoadJob& job, const Table& table, TableRouter& router) {
    TableReader reader(source_, table, open_token(job), job.in_one_piece);
    while (!reader.done()) {
      const TableReader::Piece piece = reader.begin_piece();
      shared_.nudge();
      step_.snapshot = piece.snapshot;
      step_.anchor = piece.anchor;
      step_.rows_expected = piece.rows_expected;
      const auto end_step = [&] {
        if (piece.ordered && !reader.last_key().empty()) step_.resume_token = seal_token(reader.last_key());
        step_.ends_table = reader.done();
        write_step(job);
      };
      size_t bytes = 0;
      writer_.begin({});
      while (const std::vector<Cell>* row = reader.next_row()) {
        router.route(Operation::Insert, {}, *row, writer_);
        for (const Cell& cell : *row) bytes += cell.bytes.size() + 1;
        if (++bytes < kStepBytes) continue;
        end_step();
        if (stop_.stop_requested()) throw Unavailable("interrupted");
        bytes = 0;
        writer_.begin({});
      }
      end_step();
      if (!reader.done()) await_sinks();
    }
  }

  void write_step(const LoadJob& job) {
    writer_.put_event(step_, job.audience);
    writer_.commit("");
    ++step_.index;
  }

  // The anchor lets a sink first apply the DDL that may have been the cause.
  void report_refusal(const LoadJob& job, const Table& table, const Error& refusal) {
    source_ = shared_.connect(stop_);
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
    shared_.nudge();
    writer_.begin({});
    write_step(job);
  }

  OriginShared& shared_;
  LaneId lane_;
  LaneWriter& writer_;
  std::stop_token stop_;
  pg::Connection source_;
  std::shared_ptr<const StreamScheme> scheme_;
  Routing routing_;
  LoadStep step_;
};

}  // namespace

void run_load(OriginShared& shared, LaneId lane, std::vector<LoadJob> jobs, const std::stop_token& stop) {
  LaneWriter writer({.epoch = shared.epoch(), .lane = lane, .addressees = all_sinks(jobs)}, output_of(shared));
  log::info("loading {} tables for {} sinks", jobs.size(), all_sinks(jobs).size());
  auto job = jobs.begin();
  try {
    Load load(shared, lane, writer, stop);
    for (; job != jobs.end(); ++job) {
      load.await_sinks();
      if (!load.serve(*job)) shared.planner.give_back(*job);
    }
  } catch (const Error& trouble) {
    if (!stop.stop_requested()) log::warning("a load pauses until its sinks ask again: {}", trouble.what());
    rest(stop, 1s);
  }
  if (writer.next_frame() > 0) writer.end_lane();
  std::for_each(job, jobs.end(), [&](const LoadJob& left) { shared.planner.give_back(left); });
}

void end_unfinished_lanes(OriginShared& shared) {
  for (const LaneId lane : shared.queue.side_lanes()) {
    const std::optional<Frame> newest = shared.queue.newest(lane);
    if (newest && !newest->header().ends_lane) LaneWriter(*newest, output_of(shared)).end_lane();
  }
}

}  // namespace fanlog
