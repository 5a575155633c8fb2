#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/text.h"
#include "support/units.h"
#include "tools/fanlog/status_rows.h"

namespace fanlog {
namespace {

constexpr size_t kColumns = 9;
// The columns from LAG to SCHEME are set to the right.
constexpr size_t kFirstNumber = 3;
constexpr size_t kNote = kColumns - 1;
using Cells = std::array<std::string, kColumns>;

std::string seconds_text(double seconds) { return format_duration(std::chrono::duration<double>(seconds)); }

std::string note_on(const StatusRow& row) {
  if (row.state == NodeState::Unreachable) {
    const std::string silence = row.report ? "silent for " + seconds_text(row.report->silent_seconds) : "not heard of";
    return row.healthy ? silence + ", within offline_ok" : silence;
  }
  if (row.report && row.report->role.tables_loading > 0) return "loading " + describe_load(row.report->role);
  if (!row.out_of_sync.empty()) return "out of sync, see below";
  if (!row.error.empty()) return "see below";
  if (!row.warnings.empty()) return "warning, see below";
  return row.conflicts == 0 ? "" : fmt::format("conflicts: {}", row.conflicts);
}

std::string notes_below(const StatusRow& row) {
  std::string notes;
  if (!row.error.empty()) notes += fmt::format("{}: {}\n", row.name, printable(row.error));
  if (!row.out_of_sync.empty()) {
    notes += fmt::format("{0}: out of sync: {1} (conflicts: {2}). Run `fanlog {3}`.\n", row.name,
                         printable(join(row.out_of_sync, ", ")), row.conflicts,
                         row.is_feed ? "reload " + row.name : "compare " + row.name + " --repair");
  }
  for (const std::string& warning : row.warnings)
    notes += fmt::format("{}: warning: {}\n", row.name, printable(warning));
  for (const std::string& line : describe_safeguards(row)) notes += fmt::format("{}: {}\n", row.name, line);
  return notes;
}

Cells cells_of(const StatusRow& row) {
  const bool is_current = row.report && row.state != NodeState::Unreachable;
  return {std::string(2 * row.depth, ' ') + row.name,
          std::string(to_string(row.role)),
          std::string(to_string(row.state)),
          row.lag_seconds ? seconds_text(*row.lag_seconds) : "-",
          row.backlog_bytes ? format_size(*row.backlog_bytes) : "-",
          is_current ? format_size(row.report->queue_bytes) : "-",
          is_current ? format_count(row.report->changes_per_second) : "-",
          row.report ? std::to_string(row.report->role.scheme_version) : "-",
          note_on(row)};
}

std::string lay_out(const std::vector<Cells>& table) {
  std::array<size_t, kColumns> widths{};
  for (const Cells& cells : table) {
    for (size_t i = 0; i < kColumns; ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text;
  for (const Cells& cells : table) {
    for (size_t i = 0; i < kNote; ++i) {
      const std::string padding(widths[i] - cells[i].size(), ' ');
      text += i < kFirstNumber ? cells[i] + padding : padding + cells[i];
      text += "  ";
    }
    text += cells[kNote];
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace

std::string to_table(const TreeStatus& status) {
  std::vector<Cells> table{{"NODE", "ROLE", "STATE", "LAG", "BACKLOG", "QUEUE", "CHANGES/S", "SCHEME", ""}};
  std::string notes;
  for (const StatusRow& row : status.rows) {
    table.push_back(cells_of(row));
    notes += notes_below(row);
  }
  if (status.file_differs) {
    notes += fmt::format("The file differs from the running topology, version {}. See `fanlog activate --dry-run`.\n",
                         status.topology_version);
  }
  return lay_out(table) + (notes.empty() ? "" : "\n" + notes);
}

}  // namespace fanlog
