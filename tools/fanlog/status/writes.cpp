#include "tools/fanlog/status/writes.h"

#include <fmt/core.h>

#include "support/text/units.h"

namespace fanlog {
namespace {

// A busy copy always has some commits under way. In a fleet, their receipts may be gathered for a second or so.
constexpr double kUsualRoundTripSeconds = 5;

}  // namespace

void measure_writes(StatusRow& row, const NodeSpec& spec, const NodeReport* origin) {
  if (spec.role != Role::Sink) return;
  WriteFigures figures;
  if (row.has_figures() && row.report->role.applied_topology != 0) {
    const WriteReport& writes = row.report->role.writes;
    figures.pending = writes.pending();
    figures.oldest_seconds = writes.pending() == 0 ? 0 : writes.oldest_seconds + row.report->silent_seconds;
  }
  if (origin != nullptr && origin->role.state != NodeState::Unreachable && origin->role.state != NodeState::Starting) {
    const auto refused = origin->role.writes.refused.find(spec.name);
    figures.refused = refused == origin->role.writes.refused.end() ? 0 : refused->second;
  }
  // A sink that has lost its `writes` may have commits left from before.
  const uint64_t refused = figures.refused.value_or(0);
  if (!spec.rules.writes.empty() || figures.pending.value_or(0) != 0 || refused != 0) row.writes = figures;
  if (refused == 0) return;
  row.warnings.push_back(
      fmt::format("the source has refused {} of its local commits. See `fanlog conflicts {}`", refused, spec.name));
}

bool has_overdue_writes(const StatusRow& row) {
  return row.writes && row.writes->oldest_seconds.value_or(0) > kUsualRoundTripSeconds;
}

std::string describe_pending_writes(const StatusRow& row) {
  if (!has_overdue_writes(row)) return "";
  const uint64_t pending = row.writes->pending.value_or(0);
  return fmt::format("{} local commit{} pending{}, the oldest for {}", pending, pending == 1 ? "" : "s",
                     row.state == NodeState::Unreachable ? " when last heard of" : "",
                     format_duration(std::chrono::duration<double>(row.writes->oldest_seconds.value_or(0))));
}

}  // namespace fanlog
