#include "origin/mysql/source_server.h"

#include "origin/mysql/capture/hosts.h"
#include "origin/mysql/capture/log_health.h"
#include "origin/mysql/capture/log_tracker.h"
#include "origin/mysql/capture/stream_position.h"
#include "support/runtime/pacing.h"

namespace fanlog::mysql_source {
namespace {

using namespace std::chrono_literals;

// A semi-synchronous replica can keep a logged commit from readers for long. The caller then shows why it waits.
constexpr auto kPatienceWithHiddenCommits = 5s;

// A name or a proxy may lead to another server at any time.
void require_log(uint64_t log, const Numbering& numbering) {
  if (log != numbering.log) throw Unavailable("it is another server than the one whose binary log the origin reads");
}

// Outside a snapshot, MariaDB gives here the end of the commits that readers see.
BinlogPlace visible_end(mysql::Connection& connection, const Numbering& numbering) {
  const mysql::Result status = connection.execute("show session status like 'binlog\\_snapshot\\_%'");
  if (status.rows() != 2) throw Error("it does not tell the binary log's position for a snapshot");
  return numbering.place_of(status.text(0, 1), static_cast<uint64_t>(status.integer(1, 1)));
}

}  // namespace

SourceServer::SourceServer(const SourceOptions& options)
    : options_(options), tracker_(std::make_unique<LogTracker>(options.folder)) {}

SourceServer::~SourceServer() = default;

SourceDialect SourceServer::dialect() const { return {tracker_->kind(), mysql::parse_url(options_.url).database}; }

uint64_t SourceServer::moves() const { return tracker_->moves(); }

std::unique_ptr<mysql::Connection> SourceServer::connect(const std::stop_token& stop) const {
  const LogTracker::Choice choice = tracker_->choice();
  std::unique_ptr<mysql::Connection> connection = connect_to_host(options_, choice.host, stop);
  require_log(log_identity(*connection), choice.numbering);
  return connection;
}

BinlogPlace SourceServer::log_end(mysql::Connection& connection) const {
  const Numbering numbering = tracker_->choice().numbering;
  const LogStatus status = read_log_status(connection);
  require_log(status.log, numbering);
  return numbering.place_of(status.end.name, status.end.size);
}

BinlogPlace SourceServer::place_of(mysql::Connection& connection, std::string_view file, uint64_t offset) const {
  const Numbering numbering = tracker_->choice().numbering;
  require_log(log_identity(connection), numbering);
  return numbering.place_of(file, offset);
}

// A dump passes over the transactions that the stream began after, so those must be visible too. On MariaDB they lie
// before the end that the log had when capture connected.
BinlogPlace SourceServer::await_visible(mysql::Connection& connection, const std::stop_token& stop) const {
  const LogTracker::Choice choice = tracker_->choice();
  const LogTracker::Progress progress = tracker_->progress();
  const StreamPosition at = StreamPosition::read(progress.position);
  require_log(log_identity(connection), at.numbering);
  require_log(choice.numbering.log, at.numbering);
  const auto is_visible = [&] {
    if (!connection.is_mariadb()) return missing_gtids(connection, at.passed).empty();
    return visible_end(connection, at.numbering) >= std::max(at.place, choice.log_end);
  };
  const Instant give_up_at = steady_now() + kPatienceWithHiddenCommits;
  for (auto pause = 1ms; !is_visible(); pause = std::min(2 * pause, 100ms)) {
    if (steady_now() > give_up_at) {
      throw Unavailable("it does not show yet some commits that it has logged, as when they wait for a replica");
    }
    if (!rest(stop, pause)) throw Unavailable("interrupted");
  }
  return progress.committed;
}

void SourceServer::write_marker(mysql::Connection& connection, MarkerId id) {
  tracker_->add_marker(log_end(connection), id);
}

void SourceServer::note_read(TableId table, const SourcePosition& anchor) {
  tracker_->note_read(table, place_in(anchor));
}

SourceHealth SourceServer::inspect(mysql::Connection& connection) const {
  const Numbering numbering = tracker_->choice().numbering;
  require_log(log_identity(connection), numbering);
  return inspect_log(connection, numbering, tracker_->progress());
}

}  // namespace fanlog::mysql_source
