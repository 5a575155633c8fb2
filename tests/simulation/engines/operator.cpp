#include "tests/simulation/engines/operator.h"

#include <algorithm>

namespace fanlog::test {
namespace {

// Renames only add letters to "public.t" and the id.
TableId table_named(const std::string& name) { return TableId(std::stoul(name.substr(name.find('.') + 2))); }

}  // namespace

void Operator::order(ControlRequest::Kind kind, const std::string& sink, std::vector<std::string> tables) {
  orders_.push_back(
      {.kind = kind, .id = world_.scheduler.random_id(), .sink = sink, .tables = std::move(tables), .sinks = {sink}});
}

void Operator::order_audit(const std::string& sink, bool repair) {
  order(ControlRequest::Kind::Compare, sink);
  orders_.back().repair = repair;
  sinks_.at(sink).audits[orders_.back().id] = {.ordered_at = world_.cluster.now()};
}

void Operator::send_orders() {
  has_new_file_ = has_new_file_ && !world_.activate();
  std::erase_if(orders_, [&](const ControlRequest& request) {
    return !std::get<ControlReply>(world_.cluster.ask(kOrigin, request)).pending;
  });
}

RoleReport Operator::report_of(const std::string& name) const {
  for (NodeReport& report : world_.cluster.node(name).reports(kOrigin)) {
    if (report.name == name) return std::move(report.role);
  }
  return {};
}

void Operator::visit(const std::string& name) {
  const Instant now = world_.cluster.now();
  if (now < next_visits_[name]) return;
  next_visits_[name] = now + std::chrono::milliseconds(400);
  if (name == kOrigin) send_orders();
  if (!sinks_.contains(name)) return;
  Sink& sink = sinks_.at(name);
  const bool may_need_reload = world_.members.at(name).may_have_gaps && now >= sink.next_reload_at;
  if (sink.audits.empty() && !may_need_reload) return;

  const RoleReport report = report_of(name);
  for (const AuditOutcome& outcome : decode_audit_report(report.audit).outcomes) {
    if (!outcome.done || !sink.audits.contains(outcome.id)) continue;
    check_audit(sink, sink.audits.extract(outcome.id).mapped(), outcome);
  }
  if (may_need_reload && report.state == NodeState::Halted &&
      report.error.find("`fanlog reload") != std::string::npos) {
    sink.next_reload_at = now + std::chrono::seconds(15);
    order(ControlRequest::Kind::Reload, name);
  }
}

void Operator::check_audit(const Sink& sink, const Audit& audit, const AuditOutcome& outcome) const {
  Trace& trace = world_.trace;
  trace.count("audit ended");
  std::set<TableId> named;
  for (const AuditFinding& finding : outcome.findings) {
    const TableId table = table_named(finding.table);
    named.insert(table);
    if (finding.verdict == AuditFinding::Verdict::Failed) {
      trace.expect(!audit.exact_findings, "an audit of {} failed without a fault: {}", finding.table, finding.summary);
      continue;
    }
    trace.count(finding.verdict == AuditFinding::Verdict::Differs ? "difference found" : "difference repaired");
    trace.expect(sink.model.could_ever_differ(table), "an audit found that {} differs, which it never did: {}",
                 finding.table, finding.summary);
  }
  for (const TableId table : sink.model.differing_tables()) {
    trace.expect(named.contains(table) || !sink.model.has_differed_since(table, audit.ordered_at),
                 "an audit missed that t{} differs", table);
  }
  trace.expect(named == audit.exact_findings.value_or(named), "an audit at rest named other tables than differ");
}

std::string Operator::finish() {
  if (has_new_file_ || !orders_.empty()) return "the origin has not answered an order";
  if (!source_.open().empty()) return "the source has an open transaction";
  std::string first;
  for (auto& [name, sink] : sinks_) {
    if (const std::string why = finish(name, sink); first.empty() && !why.empty()) first = name + " " + why;
  }
  return first;
}

// The first audit only reports. If a table differs, a second one repairs it.
std::string Operator::finish(const std::string& name, Sink& sink) {
  if (std::string lag = sink.model.lag(); !lag.empty()) return lag;
  if (sink.audits.contains(sink.last_audit)) return "has not ended its audit";
  const RoleReport report = report_of(name);
  if (report.state != NodeState::Streaming) return fmt::format("is {}: {}", to_string(report.state), report.error);
  const LaneState live = world_.cluster.queue(kOrigin).state(kLiveLane).value_or(LaneState());
  const uint64_t version = world_.cluster.node(kOrigin).active_topology()->topology.version;
  if (report.position != live.next || report.applied_topology != version) return "has not applied every frame";
  const AuditReport audits = decode_audit_report(report.audit);
  if (!std::ranges::all_of(audits.outcomes, &AuditOutcome::done)) return "is auditing";

  const std::set<TableId> differing = sink.model.differing_tables();
  if (sink.last_audits > 0 && differing.empty() && report.out_of_sync.empty()) return {};
  if (sink.last_audits == 2) return "is not equal after a repair, or does not say so";
  order_audit(name, sink.last_audits++ > 0);
  sink.last_audit = orders_.back().id;
  sink.audits.at(sink.last_audit).exact_findings = differing;
  return "has yet to be audited";
}

}  // namespace fanlog::test
