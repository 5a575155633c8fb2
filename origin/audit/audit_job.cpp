// An audit compares a table that keeps changing, on two databases that are never at the same position. So the origin
// first puts an event into the live lane, at which the sinks hold on to their rows. It reads the source after that, and
// the result names the snapshot of the read. A sink can then bring the rows that it holds to the state of that
// snapshot.

#include "origin/audit/audit_job.h"

#include <algorithm>

#include "origin/audit/audit_tally.h"
#include "origin/load/visibility.h"
#include "origin/stream/live_writer.h"
#include "scheme/rules/row_masker.h"
#include "support/log.h"
#include "support/runtime/pacing.h"
#include "support/runtime/threads.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

// The assumed size of a row, for estimating the row count of a table that has poor statistics.
constexpr uint64_t kGuessedRowBytes = 256;

class Audit {
 public:
  Audit(const OriginContext& origin, Source& source, const std::stop_token& stop)
      : origin_(origin),
        source_(source),
        stop_(stop),
        moves_(source.moves()),
        session_(source.connect_for_reading(origin, ReadPurpose::Audit, stop)),
        routing_(origin.stream) {}

  // Takes the requests that it answers out of the job.
  void serve(AuditJob& job) {
    AuditPoint point{runtime().random_id(), job.table};
    Audience audience;
    for (const auto& [sink, request] : job.requests) {
      audience.push_back(sink);
      point.attempts.push_back(request.attempt);
    }
    if (auto scheme = announce(point, audience); scheme != scheme_) routing_.update(*(scheme_ = scheme));
    await_visible_commits(*session_, origin_, stop_);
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
      session_->reset();
      const std::string failure = fmt::format("the source cannot read it: {}", refusal.what());
      const std::string told = failure_for_sinks(views, failure);
      if (told != failure) log::warning("audit of {}: {}", views.front().second->table().name.text(), failure);
      return {{audience, AuditResult{.failure = told}}};
    }
    if (!left_out.empty()) answers.emplace_back(left_out, AuditResult{.failure = "its rows no longer go to this sink"});
    return answers;
  }

  // Returns once the event is in the live lane, with the scheme that holds there.
  std::shared_ptr<const StreamScheme> announce(Event event, const Audience& audience) {
    // The outcome is shared, because the marker's action may run after this audit has given up.
    struct Outcome {
      std::mutex mutex;
      Condition written;
      std::shared_ptr<const StreamScheme> scheme;
    };
    const auto outcome = std::make_shared<Outcome>();
    origin_.markers.order(*session_, [outcome, audience, announced = std::move(event)](LiveWriter& live) {
      live.announce(announced, audience);
      const std::lock_guard lock(outcome->mutex);
      outcome->scheme = live.view().committed_scheme();
      outcome->written.notify_all();
    });
    std::unique_lock lock(outcome->mutex);
    while (!outcome->written.wait_for(lock, 100ms, [&] { return outcome->scheme != nullptr; })) {
      if (stop_.stop_requested()) throw Unavailable("interrupted");
      if (source_.moves() != moves_) throw Unavailable("the source has moved to another server");
    }
    return outcome->scheme;
  }

  AuditAnswers read(const AuditJob& job, const Routing::Views& views) {
    TableRouter router(views);
    const bool wants_generated = std::any_of(job.requests.begin(), job.requests.end(),
                                             [](const auto& request) { return request.second.wants_generated; });
    const std::unique_ptr<TableReader> reader = session_->read_table(
        views.front().second->table(), {.in_one_snapshot = true, .with_generated = wants_generated});
    const TableRange range = reader->begin_range();
    AuditTally tally(job, views, std::max(range.rows_expected, range.table_bytes / kGuessedRowBytes),
                     origin_.limits.audited_row_bytes);
    tally.add_generated(range.generated, reader->generated_values());
    while (const std::vector<Cell>* row = reader->next_row()) {
      if (stop_.stop_requested()) throw Unavailable("interrupted");
      router.route(Operation::Insert, {}, *row, tally);
    }
    AuditAnswers answers = tally.take(router.routes());
    for (auto& [sinks, result] : answers) result.snapshot = range.snapshot;
    return answers;
  }

  const OriginContext& origin_;
  const Source& source_;
  const std::stop_token stop_;
  const uint64_t moves_;
  const std::unique_ptr<ReadSession> session_;
  std::shared_ptr<const StreamScheme> scheme_;
  Routing routing_;
};

}  // namespace

void run_audit(const OriginContext& origin, Source& source, AuditPlanner& planner, std::vector<AuditJob> jobs,
               const std::stop_token& stop) {
  log::info("auditing {} tables", jobs.size());
  try {
    Audit audit(origin, source, stop);
    for (AuditJob& job : jobs) {
      while (!job.requests.empty()) audit.serve(job);
      origin.troubles().cure(Activity::Audit);
    }
  } catch (Error& trouble) {
    trouble.add_context("an audit cannot read the source");
    if (!stop.stop_requested()) origin.troubles().raise(Trouble::of(Activity::Audit, "", trouble));
    rest(stop, 1s);
  }
  for (const AuditJob& job : jobs) planner.give_back(job);
}

}  // namespace fanlog
