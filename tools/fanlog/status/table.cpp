#include "tools/fanlog/status/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "support/text/units.h"
#include "tools/fanlog/status/notes.h"
#include "tools/fanlog/status/writes.h"

namespace fanlog {
namespace {

enum Field : size_t { kNode, kRole, kState, kReceive, kApply, kBacklog, kQueue, kRate, kTopology, kMark, kFields };
using Cells = std::array<std::string, kFields>;

constexpr size_t kFewestFolded = 3;
constexpr size_t kDeepestIndent = 16;
constexpr size_t kNarrowestNames = 8;
constexpr std::string_view kGap = "  ";

// The terminal's own colours, which suit its background.
constexpr std::string_view kPlain;
constexpr std::string_view kBold = "1";
constexpr std::string_view kFaint = "2";
constexpr std::string_view kRed = "31";
constexpr std::string_view kGreen = "32";
constexpr std::string_view kYellow = "33";
constexpr std::string_view kCyan = "36";

// One row, or several that are alike under a name for them all.
struct Entry {
  StatusRow row;
  size_t count = 1;
  std::string last_name;
};

std::string_view colour_of(const StatusRow& row) {
  if (!row.healthy) return kRed;
  if (row.state == NodeState::Unreachable || row.state == NodeState::Paused) return kFaint;
  if (row.bottleneck || !row.warnings.empty() || has_overdue_writes(row)) return kYellow;
  return row.state == NodeState::Streaming && row.lag_seconds ? kGreen : kCyan;
}

std::string mark_of(const StatusRow& row) {
  if (row.cut_off) return "< cut off";
  return row.bottleneck ? fmt::format("< {}", to_string(row.bottleneck->stage)) : "";
}

// A sink that has a note beneath the table keeps a row of its own.
bool may_fold(const std::vector<StatusRow>& rows, size_t index) {
  const StatusRow& row = rows[index];
  const bool is_leaf = index + 1 == rows.size() || rows[index + 1].depth <= row.depth;
  return is_leaf && row.role == Role::Sink && row.error.empty() && row.warnings.empty() && row.out_of_sync.empty() &&
         row.stall.empty() && !has_overdue_writes(row) && describe_safeguards(row).empty();
}

// Keeps the worst of each figure, and adds the loads up.
void absorb(Entry& entry, const StatusRow& other) {
  StatusRow& row = entry.row;
  ++entry.count;
  entry.last_name = other.name;
  row.receive_lag_seconds = std::max(row.receive_lag_seconds, other.receive_lag_seconds);
  row.apply_lag_seconds = std::max(row.apply_lag_seconds, other.apply_lag_seconds);
  row.backlog_bytes = std::max(row.backlog_bytes, other.backlog_bytes);
  row.conflicts += other.conflicts;
  if (!row.report || !other.report) return;
  NodeReport& report = *row.report;
  report.queue_bytes = std::max(report.queue_bytes, other.report->queue_bytes);
  report.changes_per_second = std::min(report.changes_per_second, other.report->changes_per_second);
  report.silent_seconds = std::max(report.silent_seconds, other.report->silent_seconds);
  report.role.applied_topology = std::min(report.role.applied_topology, other.report->role.applied_topology);
  report.role.tables_loading += other.report->role.tables_loading;
  report.role.rows_loaded += other.report->role.rows_loaded;
  report.role.rows_expected += other.report->role.rows_expected;
}

std::vector<Entry> entries_of(const std::vector<StatusRow>& rows, bool folds) {
  const auto likeness = [](const StatusRow& row) {
    return std::tuple(row.stream, row.parent, row.depth, row.state, row.healthy, row.report.has_value(), mark_of(row),
                      row.cut_off ? row.cut_off->by : "");
  };
  std::map<decltype(likeness(rows.front())), size_t> counts, places;
  for (size_t i = 0; folds && i < rows.size(); ++i) counts[likeness(rows[i])] += may_fold(rows, i) ? 1 : 0;
  std::vector<Entry> entries;
  for (size_t i = 0; i < rows.size(); ++i) {
    const bool is_folded = may_fold(rows, i) && counts[likeness(rows[i])] >= kFewestFolded;
    const size_t place =
        is_folded ? places.try_emplace(likeness(rows[i]), entries.size()).first->second : entries.size();
    place == entries.size() ? entries.push_back({rows[i]}) : absorb(entries[place], rows[i]);
  }
  return entries;
}

std::string seconds_text(std::optional<double> seconds) {
  return seconds ? format_duration(std::chrono::duration<double>(*seconds)) : "-";
}

Cells cells_of(const Entry& entry) {
  const StatusRow& row = entry.row;
  const bool is_current = row.state != NodeState::Unreachable;
  const std::string name = entry.count > 1 ? fmt::format("({} sinks)", entry.count) : row.name;
  return {std::string(2 * std::min(row.depth, kDeepestIndent), ' ') + name,
          std::string(to_string(row.role)),
          std::string(to_string(row.state)),
          seconds_text(row.receive_lag_seconds),
          seconds_text(row.apply_lag_seconds),
          row.backlog_bytes ? format_size(*row.backlog_bytes) : "-",
          is_current ? format_size(row.report->queue_bytes) : "-",
          is_current ? format_count(row.report->changes_per_second) : "-",
          row.has_version() ? std::to_string(row.report->role.applied_topology) : "-",
          mark_of(row)};
}

class Sheet {
 public:
  Sheet(const TreeStatus& status, const TableStyle& style, bool folds)
      : status_(status), style_(style), entries_(entries_of(status.rows, folds)) {
    for (const Entry& entry : entries_) cells_.push_back(cells_of(entry));
    for (const Cells& cells : cells_) {
      for (size_t i = 0; i < kFields; ++i) widths_[i] = std::max(widths_[i], cells[i].size());
    }
    size_t rest = 0;
    for (size_t i = kRole; i < kFields; ++i) rest += widths_[i] == 0 ? 0 : kGap.size() + widths_[i];
    widths_[kNode] = std::min(widths_[kNode], std::max(style.width, rest + kNarrowestNames) - rest);
  }

  std::string text() const {
    std::string lines = painted(line(cells_.front(), kPlain), kBold);
    for (size_t i = 0; i < entries_.size(); ++i) lines += line(cells_[i + 1], colour_of(entries_[i].row));
    const std::string all_notes = notes();
    return all_notes.empty() ? lines : lines + '\n' + all_notes;
  }

 private:
  std::string painted(const std::string& text, std::string_view colour) const {
    if (!style_.colour || colour.empty() || text.empty()) return text;
    const bool ends_line = text.back() == '\n';
    return fmt::format("\x1b[{}m{}\x1b[0m{}", colour, text.substr(0, text.size() - (ends_line ? 1 : 0)),
                       ends_line ? "\n" : "");
  }

  // A name that is too long for its column has a line to itself.
  std::string line(const Cells& cells, std::string_view colour) const {
    const bool fits = cells[kNode].size() <= widths_[kNode];
    std::string text = cells[kNode] + (fits ? "" : "\n");
    text.append(widths_[kNode] - (fits ? cells[kNode].size() : 0), ' ');
    for (size_t i = kRole; i < kMark; ++i) {
      const std::string padding(widths_[i] - cells[i].size(), ' ');
      const std::string cell = painted(cells[i], i == kState ? colour : kPlain);
      text.append(kGap).append(i < kReceive ? cell + padding : padding + cell);
    }
    if (!cells[kMark].empty()) text.append(kGap).append(painted(cells[kMark], kYellow));
    return text + '\n';
  }

  std::string notes() const {
    std::string text;
    if (const std::string bottleneck = describe_bottleneck(status_); !bottleneck.empty()) {
      text += painted(wrapped(bottleneck, style_.width), kYellow);
    }
    for (const Entry& entry : entries_) {
      const std::string name = entry.count == 1
                                   ? entry.row.name
                                   : fmt::format("{} sinks, {} to {}", entry.count, entry.row.name, entry.last_name);
      for (const std::string& note : notes_on(entry.row)) {
        text += painted(wrapped(name + ": " + note, style_.width), entry.row.healthy ? kPlain : kRed);
      }
    }
    for (const std::string& note : notes_on(status_)) text += wrapped(note, style_.width);
    if (entries_.size() < status_.rows.size()) {
      text +=
          painted(wrapped("A row of several sinks has their worst figures. --all lists each.", style_.width), kFaint);
    }
    return text;
  }

  const TreeStatus& status_;
  TableStyle style_;
  std::vector<Entry> entries_;
  std::vector<Cells> cells_{{"NODE", "ROLE", "STATE", "RECEIVE", "APPLY", "BACKLOG", "QUEUE", "CHANGES/S", "TOPOLOGY"}};
  std::array<size_t, kFields> widths_{};
};

}  // namespace

std::string to_table(const TreeStatus& status, const TableStyle& style) {
  std::string whole = Sheet(status, style, false).text();
  const auto lines = static_cast<size_t>(std::count(whole.begin(), whole.end(), '\n'));
  return style.height && lines > *style.height ? Sheet(status, style, true).text() : whole;
}

}  // namespace fanlog
