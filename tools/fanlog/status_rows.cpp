// Reports travel up the tree about once a second, so a node that keeps up still seems a little behind its origin. By
// commit times, "a little" is a whole hour if the source was idle that long before its newest commit. So a node that
// seems far behind is looked at again, against the origin's position of the first look.
#include "tools/fanlog/status_rows.h"

#include <algorithm>
#include <thread>

#include "scheme/epoch.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeForAReport = 2s;
constexpr double kFarBehindSeconds = 2;

// How much older the node's newest commit is than the origin's, if the node has not even received that yet.
double commit_gap(const NodeReport& node, const NodeReport& origin) {
  if (node.received >= origin.role.position || node.role.commit_time == 0) return 0;
  return std::max(0.0, static_cast<double>(origin.role.commit_time - node.role.commit_time) / 1e6);
}

double lag_of(const NodeReport& node, const NodeReport& origin) {
  const double age_of_report = node.role.state == NodeState::Unreachable ? 0 : node.silent_seconds;
  return origin.role.lag_seconds + std::max(node.role.lag_seconds, commit_gap(node, origin) - age_of_report);
}

// A report ages by up to a second in each tier, so the parent has the freshest.
std::vector<std::string> parents_of_the_far_behind(const Survey& first, const Survey& latest) {
  std::vector<std::string> parents;
  for (const auto& [name, spec] : latest.topology().nodes) {
    for (const auto& entry : spec.parents) {
      const NodeReport* origin = first.report(latest.origin_of(entry.first), entry.first);
      const NodeReport* node = latest.report(name, entry.first);
      if (origin == nullptr || node == nullptr || node->role.state != NodeState::Streaming) continue;
      if (commit_gap(*node, *origin) > kFarBehindSeconds) parents.push_back(node->parent);
    }
  }
  return parents;
}

class RowBuilder {
 public:
  RowBuilder(const Switchboard& board, const Survey& first, const Survey& latest, const std::string& stream)
      : board_(board), survey_(latest), stream_(stream), origin_(first.report(latest.origin_of(stream), stream)) {
    for (const auto& [name, spec] : latest.topology().nodes) {
      if (spec.parents.contains(stream) && spec.role != Role::Origin) children_[parent_of(spec)].push_back(name);
    }
  }

  // `is_watched`: some node above this one can be heard.
  void add_subtree(const std::string& name, size_t depth, bool is_watched, std::vector<StatusRow>& rows) {
    rows.push_back(make_row(survey_.topology().node(name), depth, is_watched));
    for (const std::string& child : children_[name]) {
      add_subtree(child, depth + 1, is_watched || survey_.is_reachable(name, stream_), rows);
    }
  }

 private:
  // Where the node is drawn. A former parent is not, as present and former ones together may form a cycle.
  std::string parent_of(const NodeSpec& spec) const {
    const std::vector<std::string>& parents = spec.parents.at(stream_);
    const NodeReport* report = survey_.report(spec.name, stream_);
    if (report != nullptr && std::count(parents.begin(), parents.end(), report->parent) > 0) return report->parent;
    return parents.empty() ? "" : parents.front();
  }

  void measure(const NodeReport& report, StatusRow& row) const {
    const bool is_reachable = row.state != NodeState::Unreachable;
    if (row.role == Role::Origin) {
      row.lag_seconds = report.role.lag_seconds;
      row.backlog_bytes = report.role.source_backlog_bytes;
    } else if (origin_ != nullptr && is_same_stream(origin_->role.epoch, report.role.epoch)) {
      row.lag_seconds = lag_of(report, *origin_);
      row.backlog_bytes = origin_->role.total_bytes - std::min(origin_->role.total_bytes, report.role.total_bytes);
    } else if (is_reachable) {
      row.lag_seconds = report.role.lag_seconds;
    }
  }

  StatusRow make_row(const NodeSpec& spec, size_t depth, bool is_watched) const {
    StatusRow row{.name = spec.name, .role = spec.role, .stream = stream_, .parent = parent_of(spec), .depth = depth};
    row.is_feed = spec.rules.feed;
    row.copies = spec.copies;
    row.delay = spec.delay;
    row.pause = spec.pause;
    if (const NodeReport* report = survey_.report(spec.name, stream_)) {
      row.report = *report;
      row.state = report->role.state;
      row.error = report->role.error;
      row.conflicts = report->role.conflicts;
      row.out_of_sync = report->role.out_of_sync;
      if (!report->parent.empty()) row.parent = report->parent;
      measure(*report, row);
    }
    if (row.state != NodeState::Unreachable) {
      row.warnings = row.report->role.warnings;
      row.healthy = row.state != NodeState::Halted && row.error.empty() && row.out_of_sync.empty();
      return row;
    }
    // With nobody above it to tell for how long, silence cannot be excused.
    const std::chrono::duration<double> silence(row.report ? row.report->silent_seconds : 0);
    row.healthy = is_watched && silence < spec.offline_ok;
    if (!row.healthy && (spec.address || spec.role == Role::Origin)) row.error = board_.explain_silence(spec.name);
    return row;
  }

  const Switchboard& board_;
  const Survey& survey_;
  std::string stream_;
  const NodeReport* origin_;
  std::map<std::string, std::vector<std::string>> children_;
};

}  // namespace

TreeStatus gather_status(Switchboard& board, const std::string& also) {
  Survey first(board);
  std::vector<std::string> nodes = board.origins();
  if (!also.empty()) nodes.push_back(also);
  first.ask(nodes);
  first.ask_the_unheard();
  if (!also.empty() && board.file().topology.find(also) == nullptr) first.topology().node(also);

  Survey latest = first;
  const auto deadline = std::chrono::steady_clock::now() + kTimeForAReport;
  nodes = first.answerers();
  while (std::chrono::steady_clock::now() < deadline) {
    const std::vector<std::string> parents = parents_of_the_far_behind(first, latest);
    if (parents.empty()) break;
    nodes.insert(nodes.end(), parents.begin(), parents.end());
    std::this_thread::sleep_for(100ms);
    latest = Survey(board);
    latest.ask(nodes);
    nodes = latest.answerers();
  }

  TreeStatus status{.topology_version = latest.topology().version, .file_differs = latest.file_differs()};
  for (const std::string& stream : latest.topology().streams()) {
    RowBuilder(board, first, latest, stream).add_subtree(latest.origin_of(stream), 0, false, status.rows);
  }
  status.healthy = std::all_of(status.rows.begin(), status.rows.end(), [](const auto& row) { return row.healthy; });
  return status;
}

}  // namespace fanlog
