// An audit compares a table that keeps changing, on two databases that are never at the same position. So the origin
// first puts an event into the live lane, at which the sinks hold on to their rows. It reads the source after that, and
// the result names the snapshot of the read. A sink can then bring the rows that it holds to the state of that
// snapshot.

#include "origin/audit/audit_job.h"

#include <algorithm>

#include "origin/audit/audit_tally.h"
#include "origin/follow/followed_reads.h"
#include "origin/follow/index_check.h"
#include "origin/load/visibility.h"
#include "origin/stream/live_writer.h"
#include "scheme/rules/row_masker.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

// The assumed size of a row, for estimating the row count of a table that has poor statistics.
constexpr uint64_t kGuessedRowBytes = 256;

class Audit {
 public:
  Audit(const OriginContext& origin, Source& source, const std::stop_token& stop)
      : origin_(origin),
        stop_(stop),
        markers_(origin, source, stop),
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
    announce_point(point, audience);
    await_visible_commits(*session_, origin_, stop_);
    for (auto& answered : answer(job, audience)) {
      answered.second.point = point.id;
      answered.second.table = job.table;
      markers_.run(*session_, [&](LiveWriter& live) { live.announce(std::move(answered.second), answered.first); });
      for (const SinkId sink : answered.first) job.requests.erase(sink);
    }
  }

 private:
  AuditAnswers answer(const AuditJob& job, const Audience& audience) {
    Routing::Views views = routing_.flowing_views(job.table, audience);
    Audience left_out = audience;
    for (const auto& view : views) std::erase(left_out, view.first);
    // The sinks that this leaves without an answer get another read.
    keep_views_of_one_read(views);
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

  // Returns once the sinks' point is in the live lane, with the scheme and the origin's own rows as they are there.
  void announce_point(const AuditPoint& point, const Audience& audience) {
    std::shared_ptr<const StreamScheme> scheme;
    markers_.run(*session_, [&](LiveWriter& live) {
      own_rows_ = live.follow_snapshot();
      live.announce(point, audience);
      scheme = live.view().committed_scheme();
    });
    if (scheme != scheme_) routing_.update(*(scheme_ = scheme));
  }

  static AuditAnswers refuse_own_rows(const Routing::Views& views, const std::string& table) {
    Audience sinks;
    for (const auto& [sink, view] : views) sinks.push_back(sink);
    std::sort(sinks.begin(), sinks.end());
    const std::string failure = fmt::format("the origin's rows of {} for `follow` differed from the source's", table);
    return {{sinks, AuditResult{.failure = failure + ", so it is loaded again"}}};
  }

  AuditAnswers read(const AuditJob& job, const Routing::Views& views) {
    FollowSnapshot own_rows = std::move(own_rows_);
    const TableView& first = *views.front().second;
    IndexVerdict verdict;
    if (first.follow && job.range_count == 0) verdict = check_indexes(views, origin_, *session_, markers_, stop_);
    if (verdict.wrong_table) return refuse_own_rows(views, *verdict.wrong_table);
    TableRouter router(views);
    const bool wants_generated = std::any_of(job.requests.begin(), job.requests.end(),
                                             [](const auto& request) { return request.second.wants_generated; });
    const std::unique_ptr<TableReader> reader =
        first.follow
            ? read_followed_rows(std::move(own_rows), views)
            : session_->read_table(first.table(), {.in_one_snapshot = true, .with_generated = wants_generated});
    const TableRange range = reader->begin_range();
    AuditTally tally(job, views, std::max({range.rows_expected, range.table_bytes / kGuessedRowBytes, verdict.rows}),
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
  const std::stop_token stop_;
  const MarkerWait markers_;
  const std::unique_ptr<ReadSession> session_;
  std::shared_ptr<const StreamScheme> scheme_;
  Routing routing_;
  FollowSnapshot own_rows_;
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
