#include "origin/postgres/auditor.h"

#include <algorithm>
#include <future>

#include "origin/audit_tally.h"
#include "origin/postgres/table_reader.h"
#include "origin/postgres/visibility.h"
#include "support/log.h"
#include "support/pacing.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

// For a table whose statistics say little.
constexpr uint64_t kGuessedRowBytes = 256;

class Audit {
 public:
  Audit(OriginShared& shared, const std::stop_token& stop)
      : shared_(shared), stop_(stop), source_(shared.connect_on_a_leash(stop)), routing_(shared.name) {}

  void serve(const AuditJob& job) {
    const AuditPoint point{random_id(), job.table, job.attempts};
    if (auto scheme = announce(point, job.audience); scheme != scheme_) routing_.update(*(scheme_ = scheme));
    await_visible_commits(source_, shared_.recent_commits, stop_);
    std::vector<std::pair<Audience, AuditResult>> results;
    try {
      results = read(job);
    } catch (const Unavailable&) {
      throw;
    } catch (const Error& refusal) {
      source_ = shared_.connect_on_a_leash(stop_);
      results = {{job.audience, AuditResult{.failure = fmt::format("the source cannot read it: {}", refusal.what())}}};
    }
    for (auto& [audience, result] : results) {
      result.point = point.id;
      result.table = job.table;
      announce(std::move(result), audience);
    }
  }

 private:
  // Returns once the event is in the live lane, with the scheme that holds there.
  std::shared_ptr<const StreamScheme> announce(Event event, const Audience& audience) {
    auto written = std::make_shared<std::promise<std::shared_ptr<const StreamScheme>>>();
    auto scheme = written->get_future();
    shared_.order(source_, [written, audience, announced = std::move(event)](LiveWriter& live) {
      live.announce(announced, audience);
      written->set_value(live.committed_scheme());
    });
    while (scheme.wait_for(100ms) != std::future_status::ready) {
      if (stop_.stop_requested()) throw Unavailable("interrupted");
    }
    return scheme.get();
  }

  std::vector<std::pair<Audience, AuditResult>> read(const AuditJob& job) {
    const Routing::Views views = routing_.flowing_views(job.table, job.audience);
    if (views.size() != job.audience.size()) throw Error("the scheme changed");
    TableRouter router(views);
    TableReader reader(source_, views.front().second->table(), {}, true);
    const TableReader::Piece piece = reader.begin_piece();
    AuditTally tally(job, views, std::max(piece.rows_expected, piece.table_bytes / kGuessedRowBytes));
    while (const std::vector<Cell>* row = reader.next_row()) {
      if (stop_.stop_requested()) throw Unavailable("interrupted");
      router.route(Operation::Insert, {}, *row, tally);
    }
    std::vector<std::pair<Audience, AuditResult>> results;
    for (const Route& route : router.routes()) {
      results.emplace_back(route.audience, tally.take(route)).second.snapshot = piece.snapshot;
    }
    return results;
  }

  OriginShared& shared_;
  std::stop_token stop_;
  pg::Connection source_;
  std::shared_ptr<const StreamScheme> scheme_;
  Routing routing_;
};

}  // namespace

void run_audit(OriginShared& shared, const std::vector<AuditJob>& jobs, const std::stop_token& stop) {
  log::info("auditing {} tables", jobs.size());
  auto job = jobs.begin();
  try {
    Audit audit(shared, stop);
    for (; job != jobs.end(); ++job) audit.serve(*job);
  } catch (const Error& trouble) {
    if (!stop.stop_requested()) log::warning("an audit pauses: {}", trouble.what());
    rest(stop, 1s);
  }
  std::for_each(job, jobs.end(), [&](const AuditJob& left) { shared.audit_planner.give_back(left); });
}

}  // namespace fanlog
