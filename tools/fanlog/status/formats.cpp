#include "tools/fanlog/status/formats.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text/text.h"

namespace fanlog {
namespace {

constexpr size_t kMostNamedInNote = 10;

std::string sentence_naming(std::string_view title, std::vector<std::string> nodes) {
  if (nodes.empty()) return "";
  const size_t unnamed = nodes.size() - std::min(nodes.size(), kMostNamedInNote);
  nodes.resize(nodes.size() - unnamed);
  return fmt::format(" {}: {}{}.", title, join(nodes, ", "), unnamed == 0 ? "" : fmt::format(" and {} more", unnamed));
}

}  // namespace

std::optional<FrameFormat> format_read_by(const StatusRow& row, const StatusRow* above) {
  if (!row.report) return std::nullopt;
  if (row.report->frame_format != 0) return row.report->frame_format;
  // A report that names no format is of 0.1.0 only if no node on its way can have dropped the field.
  const bool came_whole = above == nullptr || (above->report && above->report->frame_format != 0);
  return came_whole && row.state != NodeState::Unreachable ? std::optional(kOldestFrameFormat) : std::nullopt;
}

std::vector<StreamFormat> formats_of(const TreeStatus& status) {
  std::vector<StreamFormat> formats;
  for (const StatusRow& row : status.rows) {
    if (formats.empty() || formats.back().stream != row.stream) formats.push_back({.stream = row.stream});
    StreamFormat& format = formats.back();
    const bool is_silent = row.state == NodeState::Unreachable;
    if (row.role == Role::Origin && !is_silent)
      format.written = std::max(row.report->common_format, kOldestFrameFormat);
    if (!row.frame_format) {
      // A node that has never been heard from need not hold the format back.
      if (format.written == kNewestFrameFormat) continue;
      (is_silent ? format.silent : format.hidden).push_back(row.name);
    } else if (*row.frame_format < kNewestFrameFormat) {
      format.older.push_back(row.name);
    }
  }
  return formats;
}

std::string describe(const StreamFormat& format) {
  if (!format.written || *format.written >= kNewestFrameFormat) return "";
  const std::string nodes = sentence_naming("Still to upgrade", format.older) +
                            sentence_naming("Silent, and not known to read it", format.silent) +
                            sentence_naming("Not known while an older node is above them", format.hidden);
  if (nodes.empty()) return "";
  return fmt::format("The stream {} stays in frame format {} until every node reads format {}.{}", format.stream,
                     *format.written, kNewestFrameFormat, nodes);
}

}  // namespace fanlog
