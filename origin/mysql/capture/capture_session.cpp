#include "origin/mysql/capture/capture_session.h"

#include "origin/mysql/capture/continuity.h"
#include "origin/mysql/capture/hosts.h"
#include "origin/mysql/capture/log_reader.h"
#include "origin/mysql/capture/log_tracker.h"
#include "origin/mysql/capture/settings.h"
#include "origin/quorum_gate.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::mysql_source {
namespace {

// Nothing if the queue has no frame, or one that another kind of source wrote.
std::optional<StreamPosition> newest_position(const OriginContext& origin) {
  const std::optional<Frame> newest = origin.queue.newest(kLiveLane);
  if (!newest || !is_mysql_family(origin.live.committed_scheme()->dialect.kind)) return std::nullopt;
  return StreamPosition::read(newest->header().source_position);
}

class MysqlCaptureSession final : public CaptureSession {
 public:
  MysqlCaptureSession(const OriginContext& origin, SourceServer& server, CatalogKeeper& catalog, std::stop_token stop)
      : origin_(origin),
        server_(server),
        tracker_(server.tracker()),
        catalog_(catalog),
        notes_(origin.folder),
        stop_(std::move(stop)),
        newest_(newest_position(origin).value_or(StreamPosition())),
        chosen_(choose_host(server.options(), newest_.numbering.log, stop_)),
        source_(*chosen_.connection) {
    const std::vector<std::string> obstacles = log_obstacles(source_, source_.url().database);
    if (!obstacles.empty()) throw Error("{}", join(obstacles, "; "));
    // The lock must not outlast an origin whose host has vanished.
    source_.execute("set wait_timeout = 30");
    if (!try_lock_origin(source_, origin.name)) throw Unavailable("another process is reading it as {}", origin.name);
    tracker_.set_kind(source_.is_mariadb() ? SourceKind::MariaDb : SourceKind::Mysql);
    log_ = log_identity(source_);
  }

  std::string identity() override { return source_identity(source_); }

  std::optional<LogReservation> find_reservation() override {
    if (notes_.is_torn_down()) return std::nullopt;
    return LogReservation{.is_presumed = true};
  }

  // The GTIDs and the end of the log cannot be read at one moment. So the stream begins at a place before all of the
  // log, and the dump brings it to the first transaction that it lacks.
  SourcePosition set_up(const Rules& /*rules*/, const Wait& /*wait*/) override {
    return at_start_of_log({.place = newest_.place, .passed = logged_gtids(source_)}).written();
  }

  std::string find_gap(const SourcePosition& position) override {
    const StreamPosition at = StreamPosition::read(position);
    if (at.numbering.log != log_) return find_missing_history(source_, at);
    // The evidence is gone once the server has purged that file.
    if (notes_.fork().empty()) {
      notes_.set_fork(find_rewritten_log(source_, at, [&] {
        std::unique_ptr<mysql::Connection> second = connect_for_inquiries(server_.options(), chosen_.host, stop_);
        if (log_identity(*second) != log_) throw Unavailable("its address leads to different servers in turn");
        return second;
      }));
    }
    return notes_.fork();
  }

  void capture(const CaptureOutput& output) override {
    if (output.quorum.needs_others()) {
      throw Error(Remedy("Remove `copies` from {}", origin_.name),
                  "zero-loss commits are not supported for MySQL and MariaDB");
    }
    StreamPosition at = StreamPosition::read(output.live.lane().source_position());
    if (at.numbering.log != log_) at = move_here(output.live, std::move(at));
    const LogFile end = read_log_status(source_).end;
    tracker_.set_progress(at.written(), at.place, 0, false);
    tracker_.set_committed(at.place);
    tracker_.choose({chosen_.host, at.numbering, at.numbering.place_of(end.name, end.size)});
    read_log({origin_, output, server_, catalog_, source_, chosen_.host, stop_}, at);
  }

 private:
  // Keeps the GTIDs, and numbers this server's log so that all of it lies beyond the position's place.
  StreamPosition at_start_of_log(StreamPosition at) {
    at.numbering = Numbering::beyond(at.place, log_, list_log_files(source_).front().name);
    at.place = {at.numbering.first_file, 0};
    at.step = 0;
    at.landmark = {};
    return at;
  }

  // The move passes every place of the former log. So a sink would take rows that a load has read ahead of capture,
  // though this server may never have had their transactions.
  StreamPosition move_here(LiveWriter& live, StreamPosition former) {
    SchemeChange reload{.change = {.rewritten = tracker_.leave(former.place)}};
    std::erase_if(reload.change.rewritten,
                  [&](TableId table) { return live.scheme().catalog.table(table) == nullptr; });
    const StreamPosition at = at_start_of_log(std::move(former));
    live.lane().begin({.source_position = live.lane().source_position()});
    if (!reload.change.empty()) live.put_event(reload);
    live.commit(at.written());
    live.lane().mark_soon();
    live.sync();
    notes_.set_fork("");
    log::info("following the source to {}, after the GTIDs {}", source_.server(), at.passed.text());
    return at;
  }

  const OriginContext& origin_;
  SourceServer& server_;
  LogTracker& tracker_;
  CatalogKeeper& catalog_;
  const OriginNotes notes_;
  const std::stop_token stop_;
  const StreamPosition newest_;
  const HostConnection chosen_;
  // It holds the origin's lock.
  mysql::Connection& source_;
  uint64_t log_ = 0;
};

}  // namespace

std::unique_ptr<CaptureSession> open_capture_session(const OriginContext& origin, SourceServer& server,
                                                     CatalogKeeper& catalog, const std::stop_token& stop) {
  return std::make_unique<MysqlCaptureSession>(origin, server, catalog, stop);
}

}  // namespace fanlog::mysql_source
