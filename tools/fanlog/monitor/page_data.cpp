#include "tools/fanlog/monitor/page_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "scheme/audit.h"
#include "scheme/frames/epoch.h"
#include "scheme/rules/shape.h"
#include "tools/fanlog/cli/json_values.h"

namespace fanlog::monitor {
namespace {

constexpr size_t kMostTables = 500;

JsonValue point_json(const Point& point) {
  return {{"time", point.time},
          {"receive", in_thousandths(point.receive_lag)},
          {"apply", in_thousandths(point.apply_lag)},
          {"rate", in_thousandths(point.rate)},
          {"queue", in_thousandths(point.queue_bytes)}};
}

std::string_view verdict_text(AuditFinding::Verdict verdict) {
  using Verdict = AuditFinding::Verdict;
  if (verdict == Verdict::Repaired) return "repaired";
  if (verdict == Verdict::Reloading) return "loaded again";
  return verdict == Verdict::Failed ? "failed" : "differs";
}

std::string_view state_of(const AuditOutcome& audit) {
  if (!audit.done) return audit.tables == 0 ? "waiting" : "running";
  if (audit.tables_unequal > 0) return "differs";
  return audit.findings.empty() ? "equal" : "repaired";
}

JsonValue audit_json(const AuditOutcome& audit) {
  JsonValue findings = JsonValue::array();
  for (const AuditFinding& finding : audit.findings) {
    findings.push_back({{"table", finding.table},
                        {"verdict", verdict_text(finding.verdict)},
                        {"summary", finding.summary},
                        {"rows", finding.rows}});
  }
  return {{"state", state_of(audit)}, {"ended_at", null_if_zero(audit.ended_at)},
          {"tables", audit.tables},   {"tables_done", audit.tables_done},
          {"rows", audit.rows},       {"findings", findings}};
}

const TableProgress* load_of(const TableView& view, const StatusRow& row) {
  if (!row.report) return nullptr;
  const std::vector<TableProgress>& loads = row.report->role.loads;
  const auto found =
      std::find_if(loads.begin(), loads.end(), [&](const auto& load) { return load.table == view.id(); });
  return found == loads.end() ? nullptr : &*found;
}

std::string_view state_of(const TableView& view, const StatusRow& row) {
  if (!view.problem.empty()) return "halted";
  if (std::count(row.out_of_sync.begin(), row.out_of_sync.end(), view.table().name.text()) > 0) return "out of sync";
  if (row.state == NodeState::Unreachable || row.state == NodeState::Starting) return "unknown";
  if (load_of(view, row) != nullptr) return "loading";
  // A report names only some of a great many tables.
  const RoleReport& role = row.report->role;
  if (role.tables_loading > role.loads.size() || role.out_of_sync.size() >= RoleReport::kMostNamedTables)
    return "unknown";
  const bool flows = row.error.empty() && !row.cut_off && row.state != NodeState::Paused && !view.awaits_old_rows;
  if (!flows) return "waiting";
  return row.state == NodeState::CatchingUp ? "catching up" : "streaming";
}

JsonValue table_json(const TableView& view, const StatusRow& row, const Rules& rules) {
  const TableProgress* load = load_of(view, row);
  const auto rule = rules.table_rules.find(view.table().name.text());
  return {{"name", view.table().name.text()},
          {"target_name", view.name.text()},
          {"columns", view.columns.size()},
          {"where", rule == rules.table_rules.end() ? JsonValue() : text_or_null(rule->second.where)},
          {"state", state_of(view, row)},
          {"problem", text_or_null(view.problem.empty() ? view.write_problem : view.problem)},
          {"load",
           load ? JsonValue{{"rows_loaded", load->rows_loaded}, {"rows_expected", load->rows_expected}} : JsonValue()}};
}

// The node works its tables out in the same way. Those in trouble or loading come first.
void add_tables(const KnownScheme& scheme, const StatusRow& row, JsonValue& details) {
  const NodeSpec* origin = scheme.topology.find(scheme.origin);
  const NodeSpec* node = scheme.topology.find(row.name);
  if (origin == nullptr || node == nullptr) return;
  const Rules rules = row.role == Role::Sink ? node->rules : Rules();
  const Shape shape = project(scheme.catalog, origin->rules, rules);
  std::vector<std::tuple<bool, std::string, const TableView*>> order;
  for (const auto& [id, view] : shape.tables) {
    const std::string_view state = state_of(*view, row);
    order.emplace_back(state != "halted" && state != "out of sync" && state != "loading", view->table().name.text(),
                       view.get());
  }
  std::sort(order.begin(), order.end());
  details["table_count"] = order.size();
  order.resize(std::min(order.size(), kMostTables));
  JsonValue& tables = details["tables"] = JsonValue::array();
  for (const auto& entry : order) tables.push_back(table_json(*std::get<const TableView*>(entry), row, rules));
}

// A sink does not until it has read its target, or if no node above it recalls it.
bool knows_position(const StatusRow& row) { return row.report && row.report->role.epoch != 0; }

JsonValue step_json(const SchemeStep& step, const std::string& stream, const TreeStatus& status) {
  size_t reached = 0;
  JsonValue waiting = JsonValue::array();
  JsonValue unknown = JsonValue::array();
  Epoch epoch = 0;
  for (const StatusRow& row : status.rows) {
    if (row.stream != stream) continue;
    if (row.role == Role::Origin && row.report) epoch = row.report->role.epoch;
    const bool is_there = knows_position(row) && row.report->role.position >= step.position &&
                          (epoch == 0 || is_same_stream(row.report->role.epoch, epoch));
    if (is_there || row.role == Role::Origin) {
      ++reached;
    } else {
      (knows_position(row) ? waiting : unknown).push_back(row.name);
    }
  }
  return {{"stream", stream},
          {"time", step.time / 1'000'000},
          {"version", null_if_zero(step.version)},
          {"lines", step.lines},
          {"reached", reached},
          {"waiting", waiting},
          {"unknown", unknown}};
}

}  // namespace

std::string tree_json(const Sight& sight) {
  const std::chrono::duration<double> age = real_clock().now() - sight.taken_at;
  return fmt::format(R"({{"age":{:.3f},"file_error":{},"status":{}}})", age.count(),
                     json_line(text_or_null(sight.file_error)), to_json(sight.status));
}

std::string node_json(const Sight& sight, const StatusRow& row, const std::vector<Point>& points, int64_t step) {
  JsonValue details{
      {"time", sight.status.time}, {"step", step}, {"points", JsonValue::array()}, {"audits", JsonValue::array()}};
  details["is_target_known"] = knows_position(row);
  details["safeguards"] = describe_safeguards(row);
  for (const Point& point : points) details["points"].push_back(point_json(point));
  for (const AuditOutcome& audit : row.audits()) details["audits"].push_back(audit_json(audit));
  const std::shared_ptr<const KnownScheme>& scheme = sight.schemes.at(row.stream);
  if (scheme && row.role != Role::Relay) add_tables(*scheme, row, details);
  return json_line(details);
}

std::string timeline_json(const Sight& sight) {
  std::multimap<int64_t, JsonValue> by_time;
  for (const auto& [stream, scheme] : sight.schemes) {
    if (!scheme) continue;
    for (const SchemeStep& step : scheme->steps) {
      // Version 0.1.0 noted a pause as a step with no lines.
      if (!step.lines.empty()) by_time.emplace(step.time, step_json(step, stream, sight.status));
    }
  }
  JsonValue steps = JsonValue::array();
  for (auto step = by_time.rbegin(); step != by_time.rend(); ++step) steps.push_back(std::move(step->second));
  return json_line({{"steps", steps}});
}

}  // namespace fanlog::monitor
