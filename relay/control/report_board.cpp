#include "relay/control/report_board.h"

#include <algorithm>

#include "relay/net/network.h"
#include "support/bytes.h"

namespace fanlog::link {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::chrono::milliseconds kUrgentInterval{10};
constexpr double kLongestSilence = 1e9;
// The stored time at which a node was last heard moves in steps of this many seconds, so that it is seldom rewritten.
constexpr int64_t kHearingStep = 30;
constexpr int64_t kMicroseconds = 1'000'000;

bool requests_differ(const RoleReport& a, const RoleReport& b) {
  return a.join_request != b.join_request || a.load_requests != b.load_requests || a.lanes != b.lanes ||
         a.audit != b.audit;
}

bool differs_notably(const RoleReport& a, const RoleReport& b) {
  return a.state != b.state || a.error != b.error || a.applied_topology != b.applied_topology || requests_differ(a, b);
}

bool is_unreachable(const NodeReport& report) { return report.role.state == NodeState::Unreachable; }

// Their texts may hold figures that change all the time, which is no reason for haste.
bool troubles_differ(const std::vector<Trouble>& a, const std::vector<Trouble>& b) {
  return !std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Trouble& left, const Trouble& right) {
    return left.activity == right.activity && left.subject == right.subject && left.severity == right.severity;
  });
}

void add_to_role(const Trouble& trouble, RoleReport& role) {
  if (trouble.severity == Severity::Halt) role.state = NodeState::Halted;
  if (trouble.severity != Severity::Warning && role.error.empty()) {
    role.error = trouble.text();
  } else {
    role.warnings.push_back(trouble.text());
  }
}

}  // namespace

void ReportBoard::set_own(NodeReport report, bool is_relay, bool positioned) {
  report.troubles = troubles_.list();
  const std::lock_guard lock(mutex_);
  own_urgent_ = own_urgent_ || troubles_differ(report.troubles, own_.troubles) ||
                differs_notably(report.role, own_.role) || report.parent != own_.parent ||
                report.topology_version != own_.topology_version || positioned != positioned_;
  own_ = std::move(report);
  positioned_ = positioned;
  if (is_relay) {
    role_ = own_.role;
    role_.warnings.clear();
  }
  freshness_.note(own_, role_, clock_.now());
  arrivals_.note(own_.received, clock_.now());
  arrivals_.forget_before(role_.position);
  measure_rate();
}

bool ReportBoard::publish(RoleReport role, bool urgent) {
  const std::lock_guard lock(mutex_);
  const bool was_urgent = own_urgent_;
  own_urgent_ = own_urgent_ || urgent || differs_notably(role, role_);
  role_ = std::move(role);
  freshness_.note(own_, role_, clock_.now());
  freshness_.note_round();
  return own_urgent_ && !was_urgent;
}

void ReportBoard::measure_rate() {
  const Instant now = clock_.now();
  if (now < measured_at_ + kHeartbeat) return;
  changes_.measure(role_.total_changes, Seconds(now - measured_at_).count());
  received_.measure(own_.role.total_changes, Seconds(now - measured_at_).count());
  measured_at_ = now;
}

void ReportBoard::Rate::measure(uint64_t new_total, double seconds) {
  // The first total after a start is not a second's work.
  per_second = total != 0 && new_total >= total ? static_cast<double>(new_total - total) / seconds : 0;
  total = new_total;
}

bool ReportBoard::supersedes(const PassedReport& passed, const std::string& child, const Entry& entry) const {
  if (passed.stamp > entry.stamp) return true;
  // An entry with no stamp was recalled after a restart. It gives way to a report that has heard of the node later.
  if (entry.stamp == 0) return passed.report.silent_seconds + 2 < aged(entry).silent_seconds;
  if (passed.stamp == entry.stamp) return child == entry.via;
  // The stamp is older than the entry's, as it is when a node restarts with its clock set back. Such a report is
  // accepted only if the entry has gone silent and the report is clearly fresher.
  const NodeReport known = aged(entry);
  return is_unreachable(known) && !is_unreachable(passed.report) &&
         passed.report.silent_seconds + Seconds(kSilence).count() < known.silent_seconds;
}

bool ReportBoard::take(const std::string& child, const PassedReport& passed) {
  const std::lock_guard lock(mutex_);
  const auto [found, is_new] = beneath_.try_emplace(passed.report.name);
  Entry& entry = found->second;
  if (!is_new && !supersedes(passed, child, entry)) return false;

  const bool requests_changed = requests_differ(passed.report.role, entry.report.role);
  const bool returned = is_new || is_unreachable(aged(entry)) != is_unreachable(passed.report);
  const bool format_changed = formats_.note(passed.report.name, passed.report.frame_format);
  const bool urgent =
      entry.urgent || returned || requests_changed || format_changed || (passed.urgent && passed.stamp != entry.stamp);
  const Instant now = clock_.now();
  const Seconds age(passed.report.silent_seconds > 0 ? std::min(passed.report.silent_seconds, kLongestSilence) : 0);
  entry = {passed.report, passed.stamp, child, now - std::chrono::duration_cast<Instant::duration>(age), now, urgent};
  entry.heard_at = clock_.wall_time() / kMicroseconds - static_cast<int64_t>(age.count());
  freshness_.note(entry.report, entry.report.role, entry.made_at);
  if (passed.report.name == child) freshness_.on_report_received(child, passed.stamp);
  any_urgent_ = any_urgent_ || urgent;
  return requests_changed || returned;
}

void ReportBoard::on_closed(const std::string& child) {
  const std::lock_guard lock(mutex_);
  for (auto& [name, entry] : beneath_) {
    if (entry.via != child || is_unreachable(entry.report)) continue;
    entry.report.role.state = NodeState::Unreachable;
    entry.urgent = any_urgent_ = true;
  }
}

void ReportBoard::set_patience(const std::string& child, Instant::duration patience) {
  const std::lock_guard lock(mutex_);
  patience_[child] = patience;
}

void ReportBoard::keep_only(const std::set<std::string>& nodes, const std::set<std::string>& keepers) {
  const std::lock_guard lock(mutex_);
  std::erase_if(beneath_, [&](const auto& entry) { return !nodes.contains(entry.first); });
  formats_.set_nodes(nodes, keepers);
}

std::string ReportBoard::times_heard() const {
  const std::lock_guard lock(mutex_);
  const int64_t now = clock_.wall_time() / kMicroseconds;
  std::string times;
  for (const auto& [name, entry] : beneath_) {
    put_sized(times, name);
    put_signed_varint(times, is_unreachable(aged(entry)) ? entry.heard_at : now - now % kHearingStep + kHearingStep);
  }
  return times;
}

void ReportBoard::recall(std::string_view times, const std::string& stream) {
  const std::lock_guard lock(mutex_);
  for (ByteReader reader(times); !reader.done();) {
    const std::string name(reader.sized());
    const int64_t heard_at = reader.signed_varint();
    const int64_t silence = std::max<int64_t>(0, clock_.wall_time() / kMicroseconds - heard_at);
    beneath_[name] = {.report = {.name = name, .stream = stream, .role = {.state = NodeState::Unreachable}},
                      .made_at = clock_.now() - std::chrono::seconds(silence),
                      .heard_at = heard_at};
  }
}

void ReportBoard::recall_figures(const NodeReport& figures) {
  const std::lock_guard lock(mutex_);
  const auto found = beneath_.find(figures.name);
  if (found == beneath_.end()) return;
  NodeReport& report = found->second.report;
  report.parent = figures.parent;
  report.role = figures.role;
  report.role.state = NodeState::Unreachable;
}

FrameFormat ReportBoard::common_format() const {
  const std::lock_guard lock(mutex_);
  return formats_.common();
}

void ReportBoard::await_unheard(bool may_hold_position) {
  const std::lock_guard lock(mutex_);
  formats_.await_unheard(may_hold_position);
}

bool ReportBoard::is_old_newcomer(const std::string& child, const std::set<std::string>& nodes,
                                  const Audience& sinks) const {
  const std::lock_guard lock(mutex_);
  const auto own = beneath_.find(child);
  if (own == beneath_.end() || is_unreachable(own->second.report) || formats_.of(child) > kOldestFrameFormat)
    return false;
  return std::none_of(nodes.begin(), nodes.end(), [&](const std::string& node) {
    const auto found = beneath_.find(node);
    return found != beneath_.end() && found->second.report.role.join_request == 0 &&
           std::binary_search(sinks.begin(), sinks.end(), sink_id(node));
  });
}

void ReportBoard::claim_format(FrameFormat format) {
  const std::lock_guard lock(mutex_);
  formats_.set_own(format);
}

std::string ReportBoard::formats_heard() const {
  const std::lock_guard lock(mutex_);
  return formats_.encode();
}

void ReportBoard::recall_formats(std::string_view formats) {
  const std::lock_guard lock(mutex_);
  formats_.restore(formats);
  for (auto& [name, entry] : beneath_) entry.report.frame_format = formats_.of(name);
}

RoleReport ReportBoard::own_role() const {
  const std::lock_guard lock(mutex_);
  return role_;
}

NodeReport ReportBoard::own_report() const {
  NodeReport report = own_;
  report.role = role_;
  report.role.apply = own_.role.apply;
  report.troubles = troubles_.list();
  for (const Trouble& trouble : report.troubles) add_to_role(trouble, report.role);
  std::vector<std::string>& warnings = report.role.warnings;
  if (report.role.error.empty()) report.role.error = own_.role.error;
  if (report.role.error != own_.role.error && !own_.role.error.empty()) warnings.push_back(own_.role.error);
  warnings.insert(warnings.end(), own_.role.warnings.begin(), own_.role.warnings.end());
  report.changes_per_second = changes_.per_second;
  report.received_per_second = received_.per_second;
  report.freshness = freshness_.of(report);
  report.frame_format = formats_.own();
  report.common_format = formats_.common();
  if (const std::optional<Instant> arrival = arrivals_.of(role_.position); arrival && role_.epoch != 0) {
    report.waiting_seconds = Seconds(clock_.now() - *arrival).count();
  }
  return report;
}

NodeReport ReportBoard::aged(const Entry& entry) const {
  const Instant now = clock_.now();
  NodeReport report = entry.report;
  report.silent_seconds = Seconds(now - entry.made_at).count();
  const auto told = patience_.find(entry.via);
  const Instant::duration patience = told == patience_.end() ? kSilence : told->second;
  if (now > entry.passed_at + patience) report.role.state = NodeState::Unreachable;
  if (is_unreachable(report)) report.changes_per_second = report.received_per_second = 0;
  report.freshness = freshness_.of(report);
  return report;
}

std::vector<NodeReport> ReportBoard::reports() const {
  const std::lock_guard lock(mutex_);
  std::vector<NodeReport> reports{own_report()};
  for (const auto& [name, entry] : beneath_) reports.push_back(aged(entry));
  return reports;
}

Instant ReportBoard::urgent_at() const {
  const std::lock_guard lock(mutex_);
  if (any_urgent_) return {};
  return own_urgent_ ? own_sent_at_ + kUrgentInterval : Instant::max();
}

std::vector<PassedReport> ReportBoard::collect(bool all) {
  const std::lock_guard lock(mutex_);
  std::vector<PassedReport> reports;
  if (all || own_urgent_) {
    stamp_ = std::max(stamp_ + 1, clock_.wall_time());
    reports.push_back({own_report(), stamp_, own_urgent_});
    freshness_.on_report_sent(stamp_);
    if (!positioned_) reports.back().report.role.join_request = 0;
    if (own_urgent_) own_sent_at_ = clock_.now();
  }
  for (auto& [name, entry] : beneath_) {
    if (all || entry.urgent) reports.push_back({aged(entry), entry.stamp, entry.urgent});
    entry.urgent = false;
  }
  own_urgent_ = any_urgent_ = false;
  return reports;
}

}  // namespace fanlog::link
