#include "sink/audit/auditor.h"

#include <algorithm>
#include <bit>

#include "sink/apply/change_batch.h"
#include "sink/apply/replay.h"
#include "sink/audit/ended_audits.h"
#include "sink/audit/schedule.h"
#include "sink/rollback.h"
#include "sink/state/reshaping.h"
#include "support/error.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

using Verdict = AuditFinding::Verdict;

constexpr size_t kMostFindings = 100;
// Each scan holds a connection and a snapshot of the target.
constexpr size_t kMostScansAtOnce = 2;
constexpr int kMostRounds = 3;

}  // namespace

Auditor::Auditor(const SinkContext& context, AuditMemory& memory)
    : state_(context.state),
      queue_(context.queue),
      recipient_(context.recipient),
      ranges_asked_(context.limits.audit_ranges_asked),
      stored_rows_(state_.session.target().stored_rows()),
      memory_(memory),
      ended_(read_ended_audits(state_)) {
  const std::string saved = state_.notes.get(Note::AuditOrders);
  for (ByteReader reader(saved); !reader.done();) {
    const Event event = decode_event(reader.sized());
    if (const auto* order = std::get_if<AuditOrder>(&event)) orders_.push_back(*order);
  }
}

Auditor::~Auditor() {
  for (auto& [table, check] : checks_) check.stop.request_stop();
}

void Auditor::save_orders() {
  std::string saved;
  for (const AuditOrder& order : orders_) put_sized(saved, encode_event(order));
  state_.notes.set(Note::AuditOrders, saved);
  has_news_ = true;
}

void Auditor::take(const AuditOrder& order, FrameNumber frame) {
  // An origin that restarts before it has answered gives an order twice. A second adoption covers tables that the
  // running audit has done or has never had, and they would wait for an audit for ever.
  if (outcome_ && outcome_->id == order.id) return begin_audit();
  if (std::any_of(orders_.begin(), orders_.end(), [&](const AuditOrder& known) { return known.id == order.id; }))
    return;
  orders_.push_back(order);
  ordered_at_ = frame;
  save_orders();
}

void Auditor::note_refusal(TableId table, std::string reason) { memory_.trails[table].refusal = std::move(reason); }

void Auditor::begin_audit() {
  const AuditOrder& order = orders_.front();
  for (const auto& [id, view] : state_.scheme.tables()) {
    const bool chosen =
        order.tables.empty() || std::find(order.tables.begin(), order.tables.end(), id) != order.tables.end();
    if (chosen && view->table().holds_rows) ask(id);
  }
  outcome_ = {.id = order.id, .tables = static_cast<uint32_t>(checks_.size())};
  has_news_ = true;
}

void Auditor::end_audit() {
  queue_.signals().troubles().cure(Activity::Audit);
  outcome_->done = true;
  outcome_->ended_at = seconds_since_1970();
  if (orders_.front().tables.empty()) note_full_audit(state_, outcome_->ended_at);
  log::info("audited {} rows in {} tables, of which {} are not equal", outcome_->rows, outcome_->tables,
            outcome_->tables_unequal);
  ended_ = note_ended_audit(state_, *std::exchange(outcome_, {}));
  memory_.trails.clear();
  orders_.pop_front();
  save_orders();
}

void Auditor::ask(TableId table, uint32_t range_count, std::vector<uint32_t> ranges) {
  Check& check = checks_[table];
  check.stop.request_stop();
  check = {.request = {table, runtime().random_id(), range_count, std::move(ranges), range_count == 0},
           .rows_counted = check.rows_counted};
  has_news_ = true;
}

void Auditor::take(const AuditPoint& point, FrameNumber frame) {
  const auto found = checks_.find(point.table);
  if (found == checks_.end() || found->second.comparison.valid() || stored_rows_ == nullptr) return;
  Check& check = found->second;
  if (std::find(point.attempts.begin(), point.attempts.end(), check.request.attempt) == point.attempts.end()) return;
  if (state_.scheme.view(point.table) == nullptr || state_.loads.contains(point.table)) return ask(point.table);
  size_t scans = 0;
  for (auto& [table, other] : checks_) {
    if (other.comparison.valid() && !other.comparison.is_ready() && ++scans >= kMostScansAtOnce)
      other.comparison.wait();
  }
  check.point = point.id;
  check.frame = frame;
  check.view = state_.scheme.tables().at(point.table);
  check.drift = state_.drift.of(point.table);
  FANLOG_ASSERT(!state_.session.in_transaction());
  check.scan = stored_rows_->open_scan(*check.view, [stop = check.stop.get_token()] { return stop.stop_requested(); });
  check.scan = state_.writes.hide_writes_from(std::move(check.scan), point.table);
  if (state_.session.in_transaction()) state_.commit();
}

std::optional<std::vector<RowSection>> Auditor::changes_since_point(const Check& check, FrameNumber until) {
  const TableId table = check.request.table;
  if (state_.scheme.view(table) != check.view.get() || state_.loads.contains(table)) return std::nullopt;
  std::vector<RowSection> sections;
  for (Replay replay(queue_, recipient_, check.frame, until); !replay.done();) {
    for (RowSection& section : replay.read([&](TableId other) { return other == table; })) {
      require_fit(section, check.view.get());
      const auto truncates = [](const Change& change) { return change.operation == Operation::Truncate; };
      if (std::any_of(section.changes.begin(), section.changes.end(), truncates)) return std::nullopt;
      sections.push_back(std::move(section));
    }
  }
  return sections;
}

void Auditor::take(const AuditResult& result, FrameNumber frame) {
  const auto found = checks_.find(result.table);
  if (found == checks_.end() || found->second.point != result.point || !found->second.scan) return;
  Check& check = found->second;
  outcome_->bytes += result.digests.size() * sizeof(uint64_t) + result.rows.size();
  std::optional<std::vector<RowSection>> since_point = changes_since_point(check, frame);
  if (!since_point) return ask(result.table);
  if (!result.failure.empty()) return fail(result.table, result.failure);
  if (result.too_many_rows) return give_up_on_rows(result.table, describe_difference(*check.view, {}));
  if ((check.request.range_count == 0) != std::has_single_bit(result.digests.size())) {
    return fail(result.table, "the origin's answer does not fit the question");
  }
  check.snapshot = result.snapshot;
  check.range_count = result.digests.size();
  check.comparison = Task<Difference>([&queue = queue_, view = check.view, scan = std::move(check.scan),
                                       sections = std::move(*since_point), request = check.request, result]() mutable {
    const std::unique_ptr<RowScan> ending = std::move(scan);
    Difference difference = compare_table(*view, *ending, sections, request, result);
    queue.signals().wake();
    return difference;
  });
  has_news_ = true;
}

void Auditor::conclude(TableId table) {
  Check& check = checks_.at(table);
  Difference difference;
  std::string failure;
  try {
    difference = check.comparison.get();
    queue_.signals().troubles().cure(Activity::Audit);
  } catch (Unavailable& trouble) {
    trouble.add_context("an audit cannot read " + check.view->table().name.text());
    queue_.signals().troubles().raise(Trouble::of(Activity::Audit, "", trouble));
    return ask(table);
  } catch (const Error& refusal) {
    failure = refusal.what();
  }
  const bool by_digests = check.request.range_count == 0;
  if (by_digests && !std::exchange(check.rows_counted, true)) outcome_->rows += difference.rows_read;
  AuditTrail& trail = memory_.trails[table];
  if (!by_digests && (orders_.front().repair || difference.empty())) ++trail.rounds;
  if (failure.empty() && difference.empty() && state_.scheme.view(table) != nullptr)
    return by_digests ? finish(table, trail.finding, true) : ask(table);
  // DDL and TRUNCATE can change what an older snapshot sees, and so cause a false difference. If either has happened
  // since the audit's point, the table is compared again.
  const auto since_point = changes_since_point(check, state_.session.progress()->position.frame);
  if (!since_point) return ask(table);
  if (!failure.empty())
    return give_up_on_rows(table, finding_of(table, Verdict::Failed, "the target cannot read it: " + failure));
  if (!difference.generated.empty()) return give_up_on_rows(table, describe_difference(*check.view, difference));
  if (difference.too_many_rows || difference.ranges.size() > ranges_asked_) {
    return give_up_on_rows(table, describe_difference(*check.view, {}));
  }
  if (!by_digests) {
    if (orders_.front().repair) return repair(table, difference, *since_point);
    return finish(table, describe_difference(*check.view, difference), false);
  }
  if (trail.rounds >= kMostRounds || (trail.finding && trail.finding->verdict == Verdict::Reloading)) {
    return give_up_on_rows(table, trail.finding.value_or(finding_of(table, Verdict::Differs,
                                                                    "rows differ, and change too often to name them")));
  }
  ask(table, static_cast<uint32_t>(check.range_count), std::move(difference.ranges));
}

void Auditor::repair(TableId table, const Difference& difference, const std::vector<RowSection>& since_point) {
  const Check& check = checks_.at(table);
  AuditTrail& trail = memory_.trails[table];
  if (!trail.finding) trail.finding = describe_difference(*check.view, difference);
  try {
    state_.session.begin();
    const std::vector<Change> changes = plan_repair(*check.view, difference, since_point, check.snapshot);
    state_.writes.guards(table) ? state_.writes.repair(table, changes) : stored_rows_->repair(*check.view, changes);
    state_.commit();
  } catch (const Unavailable&) {
    throw;
  } catch (const Error& refusal) {
    // The refusal may be temporary if the table has changed since the point, as a unique value of the repaired row may
    // now belong to another row. In that case the audit tries again, for a limited number of rounds.
    const bool has_changed = !since_point.empty() || state_.writes.holds_rows_of(table);
    const bool may_pass = has_changed && trail.rounds < kMostRounds && !state_.drift.is_unverified(table);
    if (!may_pass) note_refusal(table, refusal.what());
    throw Rollback("the target refuses a repair");
  }
  ask(table);
}

void Auditor::give_up_on_rows(TableId table, AuditFinding finding) {
  const std::optional<AuditFinding>& earlier = memory_.trails[table].finding;
  if (earlier && earlier->verdict == Verdict::Reloading)
    return fail(table, "even after a load, it is not equal: " + finding.summary);
  if (!orders_.front().repair) return finish(table, std::move(finding), false);
  reload(table, std::move(finding));
  ask(table);
}

void Auditor::reload(TableId table, AuditFinding finding) {
  log::warning("audit of {}: {}; loading it again", finding.table, finding.summary);
  state_.drift.mark_out_of_sync(table);
  reload_tables(state_, {table});
  state_.commit();
  finding.verdict = Verdict::Reloading;
  memory_.trails[table] = {.finding = std::move(finding)};
}

void Auditor::reload_refused_adoptions() {
  for (const auto& [table, trail] : memory_.trails) {
    if (trail.refusal.empty() || !state_.drift.is_unverified(table) || state_.scheme.view(table) == nullptr) continue;
    reload(table, finding_of(table, Verdict::Differs, "its old rows are in the way: " + trail.refusal));
  }
}

AuditFinding Auditor::finding_of(TableId table, Verdict verdict, std::string summary) const {
  return {state_.scheme.tables().at(table)->table().name.text(), verdict, std::move(summary)};
}

void Auditor::fail(TableId table, const std::string& reason) {
  finish(table, finding_of(table, Verdict::Failed, reason), false);
}

void Auditor::finish(TableId table, std::optional<AuditFinding> finding, bool equal) {
  if (equal && checks_.at(table).drift && state_.drift.of(table) == checks_.at(table).drift) {
    state_.drift.mark_in_sync(table);
  }
  if (finding) {
    if (equal && finding->verdict != Verdict::Reloading) finding->verdict = Verdict::Repaired;
    log::warning("audit of {}: {}{}", finding->table, finding->summary, equal ? "; repaired" : "");
    if (!equal) state_.drift.mark_out_of_sync(table);
    if (!equal) ++outcome_->tables_unequal;
    if (outcome_->findings.size() < kMostFindings) outcome_->findings.push_back(std::move(*finding));
  }
  checks_.at(table).stop.request_stop();
  checks_.erase(table);
  ++outcome_->tables_done;
  has_news_ = true;
}

bool Auditor::work() {
  if (orders_.empty() && claim_scheduled_audit(state_)) {
    take(AuditOrder{.id = runtime().random_id(), .repair = state_.scheme.policy().audit_repairs}, 0);
  }
  if (!outcome_ && !orders_.empty()) begin_audit();
  for (auto next = checks_.begin(); next != checks_.end();) {
    const auto& [table, check] = *next++;
    const auto kept = state_.scheme.tables().find(table);
    if (kept == state_.scheme.tables().end()) {
      finish(TableId{table}, std::nullopt, false);
    } else if (!kept->second->problem.empty()) {
      fail(TableId{table}, kept->second->problem);
    } else if (const std::string& refusal = memory_.trails[table].refusal; !refusal.empty()) {
      fail(TableId{table}, "the target refuses its repair: " + refusal);
    } else if (stored_rows_ == nullptr && !state_.loads.contains(table)) {
      // The commands refuse audits of a feed, but a file that was never activated can make a feed of any sink.
      give_up_on_rows(
          TableId{table},
          finding_of(table, Verdict::Failed,
                     "the target cannot read it: it passes changes on and keeps no rows. Run `fanlog activate`"));
    } else if (check.comparison.is_ready()) {
      conclude(TableId{table});
    }
  }
  if (outcome_ && checks_.empty()) end_audit();
  state_.commit();
  return std::exchange(has_news_, false);
}

void Auditor::give_way() {
  for (auto next = checks_.begin(); next != checks_.end();) {
    const auto& [table, check] = *next++;
    if (check.point == 0) continue;
    if (++memory_.trails[table].times_out_of_room < kMostRounds || state_.scheme.view(table) == nullptr) {
      ask(table);
    } else {
      fail(TableId{table}, "the changes during its audit do not fit on the sink's disk. Audit it at a quieter time");
    }
  }
}

bool Auditor::is_comparing() const {
  return std::any_of(checks_.begin(), checks_.end(), [](const auto& one) { return one.second.comparison.valid(); });
}

std::optional<FrameNumber> Auditor::oldest_needed_frame() const {
  std::optional<FrameNumber> oldest;
  for (const auto& [table, check] : checks_) {
    if (check.point != 0) oldest = std::min(oldest.value_or(check.frame), check.frame);
  }
  return oldest;
}

void Auditor::describe(RoleReport& report) const {
  AuditReport audit{.outcomes = ended_, .ordered_at = ordered_at_};
  for (const AuditOrder& order : orders_) {
    audit.outcomes.push_back(outcome_ && outcome_->id == order.id ? *outcome_ : AuditOutcome{.id = order.id});
  }
  for (const auto& [table, check] : checks_) {
    if (!check.comparison.valid() && !state_.loads.contains(table)) audit.requests.push_back(check.request);
  }
  if (!audit.outcomes.empty()) report.audit = encode_audit_report(audit);
  describe_schedule(state_, report);
}

}  // namespace fanlog
