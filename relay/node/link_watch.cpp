#include "relay/node/link_watch.h"

#include <algorithm>

namespace fanlog::link {
namespace {

// No node's name has a space, so these subjects are never a parent's.
constexpr const char* kRejectedFrames = "rejected frames";
constexpr const char* kDialledChildren = "dialled children";

}  // namespace

LinkWatch::LinkWatch(std::string stream, const Uplinks& uplinks, const Downlinks& downlinks, const Parts& parts,
                     const Clock& clock)
    : stream_(std::move(stream)), uplinks_(uplinks), downlinks_(downlinks), parts_(parts), clock_(clock) {}

void LinkWatch::on_reports_late(const std::string& child, Instant::duration late_by) {
  reports_late_by_[child] = late_by;
  follow_child(child);
}

void LinkWatch::tick() {
  for (const auto& entry : parts_.peers.children) follow_child(entry.first);
  std::map<std::string, Instant> unoffered;
  const std::vector<std::string> connected = parts_.fetcher.connected();
  for (const Peers::Parent& parent : parts_.peers.parents) {
    Instant expected_until = uplinks_.expected_until(parent.name);
    const Liveness* liveness = uplinks_.liveness(parent.name);
    if (liveness != nullptr && std::count(connected.begin(), connected.end(), parent.name) == 0) {
      const Instant since = unoffered_since_.try_emplace(parent.name, clock_.now()).first->second;
      unoffered[parent.name] = liveness->is_amid_a_message() ? clock_.now() : since;
      expected_until = unoffered[parent.name] + liveness->patience();
    }
    parts_.fetcher.expect(parent.name, expected_until);
  }
  unoffered_since_ = std::move(unoffered);
  note_troubles();
}

void LinkWatch::follow_child(const std::string& child) {
  const Liveness* liveness = downlinks_.liveness(child);
  if (liveness == nullptr) return;
  parts_.sender.on_alive(child, liveness->heard_at(), liveness->patience());
  if (parts_.peers.role == Role::Origin) {
    parts_.origin_recovery.on_link(child, liveness->patience(), downlinks_.revision(child));
  }
  // A report may wait for its turn, and then behind a long message. But that excuses no child that is silent.
  const bool answers = clock_.now() <= liveness->deadline();
  const Instant::duration delay = reports_late_by_[child] + liveness->arriving_for();
  parts_.board.set_patience(child, liveness->patience() + (answers ? delay : Instant::duration()));
}

void LinkWatch::note_troubles() {
  const Fetcher::Status status = parts_.fetcher.status();
  std::vector<Trouble> present;
  if (!status.fault.empty()) present.push_back({Activity::Link, kRejectedFrames, Severity::Error, status.fault});
  // A gap says more than a parent that is missing.
  const bool lacks_parent = status.parent.empty() && status.fault.empty() && parts_.signals.gap().empty();
  for (const Peers::Parent& parent : parts_.peers.parents) {
    std::optional<Trouble> trouble = trouble_with(parent.name, !unoffered_since_.contains(parent.name));
    if (!trouble || (parent.former && !lacks_parent)) continue;
    if (!lacks_parent) trouble->severity = Severity::Warning;
    present.push_back(std::move(*trouble));
  }
  if (std::optional<Trouble> trouble = trouble_with_children()) present.push_back(std::move(*trouble));

  std::set<std::string> cured = std::exchange(raised_, {});
  for (Trouble& trouble : present) {
    cured.erase(trouble.subject);
    raised_.insert(trouble.subject);
    parts_.signals.troubles().raise(std::move(trouble));
  }
  for (const std::string& subject : cured) parts_.signals.troubles().cure(Activity::Link, subject);
}

std::optional<Trouble> LinkWatch::trouble_with(const std::string& parent, bool has_offered) const {
  if (std::string cause = uplinks_.trouble(parent); !cause.empty()) {
    return Trouble{Activity::Link, parent, Severity::Error, std::move(cause)};
  }
  if (has_offered || clock_.now() < unoffered_since_.at(parent) + uplinks_.liveness(parent)->patience()) return {};
  return Trouble{Activity::Link, parent, Severity::Error,
                 fmt::format("{} answers, but does not serve this node the stream {}", parent, stream_)};
}

// A child that cannot be reached has no way to say why, and may have leave to be offline.
std::optional<Trouble> LinkWatch::trouble_with_children() const {
  std::string cause;
  size_t more = 0;
  for (const auto& [name, child] : parts_.peers.children) {
    std::string trouble = child.former ? "" : uplinks_.trouble(name);
    if (trouble.empty()) continue;
    if (cause.empty()) {
      cause = std::move(trouble);
    } else {
      ++more;
    }
  }
  if (cause.empty()) return std::nullopt;
  if (more != 0) cause += fmt::format("; nor {} more of its children", more);
  return Trouble{Activity::Link, kDialledChildren, Severity::Warning, std::move(cause)};
}

}  // namespace fanlog::link
