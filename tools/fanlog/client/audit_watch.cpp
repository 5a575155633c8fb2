#include "tools/fanlog/client/audit_watch.h"

#include <map>
#include <thread>

#include "scheme/audit.h"
#include "support/text/units.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/cli/progress.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;
using Verdict = AuditFinding::Verdict;

// A sink that restarts, or takes an order while it is halted, looks stuck for a moment.
constexpr auto kPatienceWithSink = 8s;

std::string_view ending_of(Verdict verdict) {
  if (verdict == Verdict::Repaired) return "; repaired";
  return verdict == Verdict::Reloading ? "; loaded again" : "";
}

void print(const std::string& sink, const AuditOutcome& outcome) {
  for (const AuditFinding& finding : outcome.findings) {
    say("{}: {}: {}{}", sink, finding.table, finding.summary, ending_of(finding.verdict));
    for (const std::string& row : finding.rows) say("    {}", row);
  }
  const std::string verdict = outcome.tables_unequal > 0 ? fmt::format("DIFFERS in {} of", outcome.tables_unequal)
                                                         : (outcome.findings.empty() ? "equal," : "repaired,");
  say("{}: {} {} tables ({} rows compared, {} moved)", sink, verdict, outcome.tables, outcome.rows,
      format_size(outcome.bytes));
}

std::optional<AuditOutcome> outcome_of(const NodeReport* report, uint64_t id) {
  if (report == nullptr) return std::nullopt;
  for (AuditOutcome& outcome : decode_audit_report(report->role.audit).outcomes) {
    if (outcome.id == id) return std::move(outcome);
  }
  return std::nullopt;
}

// Why the audit cannot be under way; empty if it can.
std::string hindrance(const NodeReport* report, const OrderedAudit& audit, bool is_known) {
  const auto postponed = [](std::string_view reason) {
    return fmt::format(
        "{}. The order stands: the sink carries it out, with any repair, when it can go on, and `fanlog status` will "
        "show the result",
        reason);
  };
  if (report == nullptr || report->role.state == NodeState::Unreachable) return postponed("it is unreachable");
  if (!report->role.error.empty()) return postponed(report->role.error);
  return !is_known && report->role.position > audit.frame ? "it was restarted or reloaded meanwhile" : "";
}

ProgressLine progress_of(const std::string& sink, const std::optional<AuditOutcome>& outcome) {
  if (!outcome || outcome->tables == 0) return {sink, "has yet to begin the audit"};
  return {sink,
          fmt::format("has compared {} of {} tables, {} rows", outcome->tables_done, outcome->tables,
                      format_count(static_cast<double>(outcome->rows))),
          static_cast<double>(outcome->tables_done) / outcome->tables};
}

class Watch {
 public:
  explicit Watch(OrderClient& orders) : orders_(orders) {}

  int run(std::vector<OrderedAudit> audits) {
    std::set<std::string> origins;
    for (const OrderedAudit& audit : audits) origins.insert(orders_.origin_of(audit.sink));
    while (!audits.empty()) {
      std::this_thread::sleep_for(50ms);
      ClusterStatus cluster(orders_.client());
      cluster.ask({origins.begin(), origins.end()});
      std::erase_if(audits, [&](const OrderedAudit& audit) {
        return has_ended(audit, cluster.report(audit.sink, orders_.stream_of(audit.sink)));
      });
      progress_.show(std::exchange(under_way_, {}));
    }
    return all_equal_ ? 0 : 1;
  }

 private:
  bool has_ended(const OrderedAudit& audit, const NodeReport* report) {
    const std::optional<AuditOutcome> outcome = outcome_of(report, audit.id);
    if (outcome && outcome->done) {
      progress_.erase();
      print(audit.sink, *outcome);
      all_equal_ &= outcome->tables_unequal == 0;
      return true;
    }
    std::string reason = hindrance(report, audit, outcome.has_value());
    const auto now = Steady::now();
    if (reason.empty()) hindered_since_.erase(audit.sink);
    const bool timed_out = now > orders_.deadline();
    if (!reason.empty() && !timed_out &&
        now - hindered_since_.try_emplace(audit.sink, now).first->second < kPatienceWithSink)
      reason.clear();
    if (reason.empty() && timed_out) reason = "timed out. The order stands, and `fanlog status` will show the result";
    if (reason.empty()) {
      under_way_.push_back(progress_of(audit.sink, outcome));
      return false;
    }
    progress_.erase();
    say("{}: NOT COMPARED: {}", audit.sink, reason);
    all_equal_ = false;
    return true;
  }

  OrderClient& orders_;
  ProgressDisplay progress_;
  std::vector<ProgressLine> under_way_;
  std::map<std::string, Steady::time_point> hindered_since_;
  bool all_equal_ = true;
};

}  // namespace

int watch_audits(OrderClient& orders, std::vector<OrderedAudit> audits) { return Watch(orders).run(std::move(audits)); }

}  // namespace fanlog
