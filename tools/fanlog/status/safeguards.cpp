#include <fmt/core.h>

#include "support/text/text.h"
#include "support/text/units.h"
#include "tools/fanlog/status/rows.h"

namespace fanlog {
namespace {

std::string describe_copies(uint32_t copies, const CopyWait& wait) {
  std::string line = wait.holds_commits
                         ? fmt::format("zero-loss mode: a commit returns once {} nodes have synced it", copies)
                         : fmt::format("copies = {}, but the source's commits do not wait for them", copies);
  if (wait.nodes.empty()) return line;
  return fmt::format("{}; waiting {} for {}", line, format_duration(std::chrono::duration<double>(wait.seconds)),
                     printable(join(wait.nodes, ", ")));
}

}  // namespace

std::vector<std::string> describe_safeguards(const StatusRow& row) {
  std::vector<std::string> lines;
  if (row.report && row.state != NodeState::Unreachable) {
    const CopyWait& wait = row.report->role.copy_wait;
    if (row.copies > 1) lines.push_back(describe_copies(row.copies, wait));
    if (row.copies == 1 && wait.holds_commits) lines.emplace_back("the source's commits wait for this node's disk");
    if (row.report->has_standby) lines.emplace_back("a standby is ready to take over");
  }
  if (row.delay.count() != 0) lines.push_back("delayed by " + format_duration(row.delay));
  if (row.pause) {
    const std::string point = row.pause->point();
    lines.push_back(fmt::format("{}{}. `fanlog resume {}` goes on.",
                                row.state == NodeState::Paused ? "paused" : "pauses",
                                point.empty() ? "" : " before " + point, row.name));
  }
  return lines;
}

}  // namespace fanlog
