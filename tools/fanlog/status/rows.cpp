#include "tools/fanlog/status/rows.h"

#include <algorithm>

#include "support/error.h"
#include "support/runtime/pacing.h"
#include "support/text/units.h"
#include "tools/fanlog/status/cut_off.h"
#include "tools/fanlog/status/formats.h"
#include "tools/fanlog/status/lag.h"
#include "tools/fanlog/status/writes.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

double seconds_since_1970() { return static_cast<double>(microseconds_since_1970()) / 1e6; }

// Lists the unreachable nodes of streams whose origin is silent, to be asked if they run on this host. The origin may
// be silent only because this host is cut off from it.
std::vector<std::string> unheard_of_silent_origins(const ClusterStatus& cluster) {
  std::vector<std::string> names;
  for (const auto& [name, spec] : cluster.topology().nodes) {
    for (const auto& entry : spec.parents) {
      const std::string& stream = entry.first;
      if (!cluster.is_reachable(cluster.origin_of(stream), stream) && !cluster.is_reachable(name, stream))
        names.push_back(name);
    }
  }
  return names;
}

std::vector<std::string> warnings_of(const NodeReport& report) {
  std::vector<std::string> warnings = report.role.warnings;
  const std::chrono::duration<double> overdue(seconds_since_1970() - static_cast<double>(report.role.audit_due_by));
  if (report.role.audit_due_by != 0 && overdue > 0s) {
    warnings.push_back(fmt::format("its scheduled audit is overdue by {}. See its log, or run `fanlog compare {}`",
                                   format_duration(overdue), report.name));
  }
  return warnings;
}

class RowBuilder {
 public:
  // Without a `board`, only branches whose top has been heard get rows.
  RowBuilder(const ClusterClient* board, const ClusterStatus& cluster, const std::string& stream,
             std::vector<StatusRow>& rows)
      : board_(board),
        cluster_(cluster),
        stream_(stream),
        origin_(cluster.report(cluster.origin_of(stream), stream)),
        rows_(rows) {
    for (const auto& [name, spec] : cluster.topology().nodes) {
      if (spec.parents.contains(stream) && spec.role != Role::Origin) children_[parent_of(spec)].push_back(name);
    }
  }

  // `is_watched` says that some node above this one is reachable.
  void add_subtree(const std::string& name, const StatusRow* above, bool is_watched) {
    const bool is_heard = cluster_.is_reachable(name, stream_);
    const StatusRow row = make_row(cluster_.topology().node(name), above, is_watched);
    const bool is_shown = board_ != nullptr || is_watched || is_heard;
    if (is_shown) rows_.push_back(row);
    for (const std::string& child : children_[name])
      add_subtree(child, is_shown ? &row : nullptr, is_watched || is_heard);
  }

 private:
  // Returns the parent under which the node is drawn. A former parent is never chosen, because present and former
  // parents together may form a cycle.
  std::string parent_of(const NodeSpec& spec) const {
    const std::vector<std::string>& parents = spec.parents.at(stream_);
    const NodeReport* report = cluster_.report(spec.name, stream_);
    if (report != nullptr && std::count(parents.begin(), parents.end(), report->parent) > 0) return report->parent;
    return parents.empty() ? "" : parents.front();
  }

  StatusRow make_row(const NodeSpec& spec, const StatusRow* above, bool is_watched) const {
    StatusRow row{.name = spec.name, .role = spec.role, .stream = stream_, .parent = parent_of(spec)};
    row.depth = above == nullptr ? 0 : above->depth + 1;
    row.is_feed = spec.rules.feed;
    row.copies = spec.copies;
    row.delay = spec.delay;
    row.stall_after = spec.stall_after;
    row.pause = spec.pause;
    if (const NodeReport* report = cluster_.report(spec.name, stream_)) {
      row.report = *report;
      row.state = report->role.state;
      row.error = report->role.error;
      row.conflicts = report->role.conflicts;
      row.out_of_sync = report->role.out_of_sync;
      if (!report->parent.empty()) row.parent = report->parent;
      row.frame_format = format_read_by(row, above);
      measure(row, origin_, above);
    }
    if (row.state != NodeState::Unreachable) row.warnings = warnings_of(*row.report);
    measure_writes(row, spec, origin_);
    if (row.state != NodeState::Unreachable) {
      row.troubles = row.report->troubles;
      row.healthy = row.state != NodeState::Halted && row.error.empty() && row.out_of_sync.empty();
      judge_lag(row, origin_, above);
      return row;
    }
    // A silent node is healthy only within `offline_ok`, and only if a node above it can tell how long it has been
    // silent.
    const std::chrono::duration<double> silence(row.report ? row.report->silent_seconds : 0);
    row.healthy = is_watched && silence < spec.offline_ok;
    if (!row.healthy && board_ != nullptr && (spec.address || spec.role == Role::Origin)) {
      row.error = board_->explain_silence(spec.name);
    }
    return row;
  }

  const ClusterClient* board_;
  const ClusterStatus& cluster_;
  std::string stream_;
  const NodeReport* origin_;
  std::vector<StatusRow>& rows_;
  std::map<std::string, std::vector<std::string>> children_;
};

TreeStatus status_of(const ClusterClient* board, const ClusterStatus& cluster) {
  TreeStatus status{.time = seconds_since_1970(),
                    .topology_version = cluster.topology().version,
                    .file_differs = cluster.file_differs(),
                    .is_partial = board == nullptr};
  for (const std::string& stream : cluster.topology().streams()) {
    RowBuilder(board, cluster, stream, status.rows).add_subtree(cluster.origin_of(stream), nullptr, false);
  }
  mark_cut_off(cluster.topology(), status.rows);
  status.healthy = !status.rows.empty() &&
                   std::all_of(status.rows.begin(), status.rows.end(), [](const auto& row) { return row.healthy; });
  return status;
}

}  // namespace

std::string_view to_string(Stage stage) {
  if (stage == Stage::Capture) return "capture";
  return stage == Stage::Link ? "link" : "apply";
}

std::vector<AuditOutcome> StatusRow::audits() const {
  try {
    return report ? decode_audit_report(report->role.audit).outcomes : std::vector<AuditOutcome>();
  } catch (const Error&) {
    return {};
  }
}

const StatusRow* TreeStatus::bottleneck() const {
  const StatusRow* worst = nullptr;
  for (const StatusRow& row : rows) {
    if (row.bottleneck && (worst == nullptr || row.bottleneck->seconds > worst->bottleneck->seconds)) worst = &row;
  }
  return worst;
}

TreeStatus gather_status(ClusterClient& board, const std::string& also) {
  ClusterStatus cluster(board);
  std::vector<std::string> nodes = board.origins();
  if (!also.empty()) nodes.push_back(also);
  cluster.ask(nodes);
  cluster.ask_the_unheard();
  if (!also.empty() && board.file().topology.find(also) == nullptr) cluster.topology().node(also);

  nodes = unheard_of_silent_origins(cluster);
  if (!also.empty()) nodes.push_back(also);
  cluster.ask_on_this_host(nodes);
  return status_of(&board, cluster);
}

TreeStatus gather_local_status(const TopologyFile& file, const std::string& also) {
  if (!also.empty()) file.topology.node(also);
  ClusterStatus cluster(file);
  cluster.ask_on_this_host(file.topology.select({"*"}));
  return status_of(nullptr, cluster);
}

}  // namespace fanlog
