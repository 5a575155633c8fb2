#include "origin/postgres/auditor.h"

#include <algorithm>
#include <future>

#include "origin/audit/audit_tally.h"
#include "origin/postgres/snapshot/lock_watch.h"
#include "origin/postgres/snapshot/table_reader.h"
#include "origin/postgres/snapshot/visibility.h"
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
      : shared_(shared),
        stop_(stop),
        moves_(shared.server.moves()),
        source_(shared.connect_with_timeouts(stop)),
        routing_(shared.stream) {}

  // Takes the requests that it answers out of the job.
  void serve(AuditJob& job) {
    AuditPoint point{random_id(), job.table};
    Audience audience;
    for (const auto& [sink, request] : job.requests) {
      audience.push_back(sink);
      point.attempts.push_back(request.attempt);
    }
    if (auto scheme = announce(point, audience); scheme != scheme_) routing_.update(*(scheme_ = scheme));
    await_visible_commits(source_, shared_.recent_commits, stop_);
    for (auto& [sinks, result] : answer(job, audience)) {
      result.point = point.id;
      result.table = job.table;
      announce(std::move(result), sinks);
      for (const SinkId sink : sinks) job.requests.erase(sink);
    }
  }

 private:
  AuditAnswers answer(const AuditJob& job, const Audience& audience) {
    const Routing::Views views = routing_.flowing_views(job.table, audience);
    Audience left_out = audience;
    for (const auto& view : views) std::erase(left_out, view.first);
    AuditAnswers answers;
    try {
      if (!views.empty()) answers = read(job, views);
    } catch (const Unavailable&) {
      throw;
    } catch (const Error& refusal) {
      source_ = shared_.connect_with_timeouts(stop_);
      return {{audience, AuditResult{.failure = fmt::format("the source cannot read it: {}", refusal.what())}}};
    }
    if (!left_out.empty()) answers.emplace_back(left_out, AuditResult{.failure = "its rows no longer go to this sink"});
    return answers;
  }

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
      if (shared_.server.moves() != moves_) throw Unavailable("the source has moved to another server");
    }
    return scheme.get();
  }

  AuditAnswers read(const AuditJob& job, const Routing::Views& views) {
    TableRouter router(views);
    const Table& table = views.front().second->table();
    TableReader reader(source_, table, {}, true);
    if (std::any_of(job.requests.begin(), job.requests.end(),
                    [](const auto& request) { return request.second.wants_generated; }))
      reader.include_generated();
    const TableReader::Range range = reader.begin_range();
    LockWatch watch(table.name.text(), range.process, [this]() -> pg::Connection& {
      if (!second_) second_ = shared_.connect(stop_);
      return *second_;
    });
    AuditTally tally(job, views, std::max(range.rows_expected, range.table_bytes / kGuessedRowBytes));
    tally.add_generated(range.generated, reader.generated_values());
    while (const std::vector<Cell>* row = reader.next_row()) {
      if (stop_.stop_requested()) throw Unavailable("interrupted");
      watch.give_way();
      router.route(Operation::Insert, {}, *row, tally);
    }
    AuditAnswers answers = tally.take(router.routes());
    for (auto& [sinks, result] : answers) result.snapshot = range.snapshot;
    return answers;
  }

  OriginShared& shared_;
  std::stop_token stop_;
  uint64_t moves_;
  pg::Connection source_;
  // For questions while the first is busy with a read.
  std::optional<pg::Connection> second_;
  std::shared_ptr<const StreamScheme> scheme_;
  Routing routing_;
};

}  // namespace

void run_audit(OriginShared& shared, const std::vector<AuditJob>& jobs, const std::stop_token& stop) {
  log::info("auditing {} tables", jobs.size());
  std::vector<AuditJob> open = jobs;
  try {
    Audit audit(shared, stop);
    for (AuditJob& job : open) {
      while (!job.requests.empty()) audit.serve(job);
    }
  } catch (const Error& trouble) {
    if (!stop.stop_requested()) log::warning("an audit pauses: {}", trouble.what());
    rest(stop, 1s);
  }
  for (const AuditJob& job : open) shared.audit_planner.give_back(job);
}

}  // namespace fanlog
