#include "sink/reporter.h"

#include "scheme/rules/mask.h"
#include "sink/audit/ended_audits.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

constexpr double kLagOfCatchingUp = 2;
// These are subjects of troubles. A failure of the target has none.
constexpr const char* kRules = "rules";
constexpr const char* kRetry = "retry";

std::vector<TableProgress> progress_of(const std::map<TableId, TableLoad>& loads) {
  std::vector<TableProgress> progress;
  for (const bool under_way : {true, false}) {
    for (const auto& [table, load] : loads) {
      if (progress.size() == RoleReport::kMostNamedTables) break;
      if ((load.begun && !load.has_all_rows) == under_way) progress.push_back({table, load.rows, load.rows_expected});
    }
  }
  return progress;
}

}  // namespace

void Reporter::note_opening(const TargetState& state) {
  note_progress(state);
  describe_ended_audits(state, report_);
}

void Reporter::note_progress(const TargetState& state) {
  const Progress& progress = state.session.committed_progress();
  report_.epoch = progress.position.epoch;
  report_.position = progress.position.frame;
  report_.commit = progress.position.commit;
  report_.total_bytes = progress.total_bytes;
  report_.total_changes = progress.total_changes;
  report_.commit_time = progress.commit_time;
}

// The full scheme may have passed the parent before this sink was listening, so it is asked for again, ever more
// rarely.
uint64_t Reporter::join_request() {
  const auto now = steady_now();
  if (now >= next_join_request_) {
    join_request_ = runtime().random_id();
    next_join_request_ = now + std::chrono::seconds(1) + join_backoff_.next() * 10;
  }
  return join_request_;
}

// The topology no longer shows that such a sink holds masked values, so only its state keeps it from being promoted.
bool Reporter::awaits_unmasking(const TargetState& state) const {
  const NodeSpec* applied = state.scheme.topology().find(state.scheme.sink());
  if (applied == nullptr || !has_masks(applied->rules)) return false;
  const std::shared_ptr<const ActiveTopology> active = node_.active_topology();
  return active->topology.version > state.scheme.topology_version() &&
         !has_masks(active->topology.node(applied->name).rules);
}

void Reporter::describe_tables(const TargetState& state, const LoadReceiver& loads) {
  loads.describe(report_);
  report_.loads = progress_of(state.loads.all());
  for (const TableProgress& load : report_.loads) {
    const TableView* view = state.scheme.view(load.table);
    if (view != nullptr && report_.loading_names.size() < RoleReport::kMostLoadingNames)
      report_.loading_names.push_back(view->table().name.text());
  }
  report_.applied_topology = state.scheme.topology_version();
  report_.conflicts = state.drift.conflicts();
  for (const auto& [table, count] : state.drift.tables()) {
    const TableView* view = state.scheme.view(table);
    if (view == nullptr) continue;
    if (count == 0) ++report_.tables_loading;
    if (count != 0 && report_.out_of_sync.size() < RoleReport::kMostNamedTables)
      report_.out_of_sync.push_back(view->table().name.text());
  }
  if (std::string problems = join(state.scheme.problems(), "; "); problems != problems_) {
    problems_ = std::move(problems);
    problems_.empty() ? troubles().cure(Activity::Apply, kRules)
                      : troubles().raise({Activity::Apply, kRules, Severity::Halt, problems_});
  }
  if (report_.tables_loading == 0) reload_reason_.clear();
}

void Reporter::describe_gate(const LiveApplier& live) {
  const ApplyGate& gate = live.gate();
  report_.obeyed_version = gate.version();
  if (gate.held_time() != 0) report_.lag_seconds = seconds_since(gate.held_time());
  const bool is_on_time =
      gate.awaits_its_time() || report_.lag_seconds <= kLagOfCatchingUp + static_cast<double>(gate.delay().count());
  if (report_.state == NodeState::CatchingUp && is_on_time) report_.state = NodeState::Streaming;
  if (report_.state == NodeState::Loading && gate.awaits_its_time()) report_.state = NodeState::Streaming;
  if (gate.is_paused() && report_.state != NodeState::Halted) report_.state = NodeState::Paused;
  if (gate.is_paused() && !live.has_joined()) {
    report_.join_request = 0;
    report_.error = "it is paused, but no queue has the changes that its target lacks. `fanlog resume` loads it";
  }
  // A sink that is held back withdraws its requests for loads and audits. It could not apply the answers, so the origin
  // would read the same tables again and again.
  if (gate.is_paused() || (gate.holds() && report_.commit != 0)) {
    report_.load_requests.clear();
    keep_only_ended_audits(report_);
  }
  if (gate.delay().count() == 0) return;
  // A delayed sink reports queued load frames as applied. The origin reads only a little ahead of what its sinks have
  // applied, so the load would otherwise stall for the length of the delay.
  for (LaneProgress& lane : report_.lanes) {
    lane.applied = node_.queue(stream_).state(lane.lane).value_or(LaneState()).next;
  }
}

void Reporter::publish(const TargetState& state, const LiveApplier& live, const LoadReceiver& loads,
                       const Auditor& auditor, bool urgent) {
  const NodeState before = report_.state;
  const bool has_new_orders = report_.obeyed_version != live.gate().version();
  // Within a transaction, the tables are as they were last described.
  if (!live.in_pieces()) {
    report_ = {};
    if (live.has_joined()) {
      describe_tables(state, loads);
    } else {
      report_.join_request = join_request();
    }
    auditor.describe(report_);
    for (std::string& warning : state.session.target().warnings()) report_.warnings.push_back(std::move(warning));
    if (!reload_reason_.empty()) report_.warnings.push_back("loading every table again: " + reload_reason_);
    if (live.gate().delay().count() != 0 && state.notes.has(Note::FirstLoad)) {
      report_.warnings.emplace_back("its delay begins only after its load");
    }
    if (node_.active_topology()->has_own_pause) {
      report_.warnings.emplace_back(
          "it obeys a `fanlog pause` or `fanlog resume` that the running topology lacks. Give that order again");
    }
  }
  note_progress(state);
  const int64_t batch_time = live.last_batch().oldest_commit_time;
  report_.lag_seconds = live.has_backlog() && batch_time != 0 ? seconds_since(batch_time) : 0;
  report_.state = report_.lag_seconds > kLagOfCatchingUp ? NodeState::CatchingUp : NodeState::Streaming;
  if (report_.tables_loading > 0 || awaits_unmasking(state)) report_.state = NodeState::Loading;
  if (!report_.error.empty() || !problems_.empty()) report_.state = NodeState::Halted;
  if (report_.join_request != 0 || report_.applied_topology == 0) report_.state = NodeState::Starting;
  describe_gate(live);
  report_.writes = writes_;
  if (has_trouble_ && report_.state == NodeState::Streaming) report_.state = NodeState::CatchingUp;
  if (report_.state == NodeState::Paused && before != NodeState::Paused)
    log::info("paused at {}", to_string(position()));
  node_.publish(stream_, report_, urgent || has_new_orders || report_.state != before);
}

void Reporter::publish_writes() {
  report_.writes = writes_;
  node_.publish(stream_, report_, false);
}

void Reporter::set_hindrance(std::string cause, std::chrono::milliseconds grace) {
  has_hindrance_ = true;
  troubles().raise({Activity::Apply, kRetry, Severity::Warning, std::move(cause)}, grace);
}

void Reporter::clear_trouble() {
  if (std::exchange(has_trouble_, false)) troubles().cure(Activity::Apply);
  if (std::exchange(has_hindrance_, false)) troubles().cure(Activity::Apply, kRetry);
}

void Reporter::set_trouble(const Error& trouble, bool halts) {
  has_trouble_ = true;
  troubles().raise(Trouble::of(Activity::Apply, "", trouble, halts ? Severity::Halt : Severity::Error));
  const NodeState waiting = report_.epoch == 0 ? NodeState::Starting : NodeState::CatchingUp;
  report_.state = halts ? NodeState::Halted : waiting;
  report_.error.clear();
  report_.join_request = 0;
  report_.load_requests.clear();
  keep_only_ended_audits(report_);
  if (halts) report_.warnings.clear();
  node_.publish(stream_, report_, true);
}

}  // namespace fanlog
