#include "relay/retention/role_needs.h"

#include <algorithm>

#include "scheme/audit.h"

namespace fanlog::link {

bool keeps_frames_until_more_come(const RoleReport& sink, const DiskQueue& queue) {
  // An error may mean that the target takes nothing, and further frames would then only pile up. But a sink that has
  // applied them all is running. Its error is about a table, and only further frames can end that.
  const std::vector<Trouble> troubles = queue.signals().troubles().list();
  const bool fails = !sink.error.empty() || std::any_of(troubles.begin(), troubles.end(), [](const Trouble& trouble) {
    return trouble.activity == Activity::Apply && trouble.severity != Severity::Warning;
  });
  const bool is_running = !fails || sink.position >= queue.state(kLiveLane).value_or(LaneState()).next;
  return (sink.tables_loading > 0 && is_running) || !decode_audit_report(sink.audit).requests.empty();
}

FrameNumber first_needed_by_role(DiskQueue& queue, const Peers& peers, LaneId lane, const LaneSummary& held) {
  const bool reads = lane == kLiveLane ? peers.role != Role::Relay : intersects(*held.addressees, peers.own);
  return reads ? queue.lanes().released(lane) : kNothingNeeded;
}

bool is_archiving(const QueuePolicy& policy, const Lane& live) {
  return !policy.archive.empty() && live.archive_trouble().empty();
}

}  // namespace fanlog::link
