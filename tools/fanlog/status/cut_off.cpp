#include "tools/fanlog/status/cut_off.h"

#include <fmt/core.h>

#include <map>

namespace fanlog {
namespace {

// Why a node that reports passes no changes on. A sink's queue goes on whatever happens to its apply.
std::optional<CutOff> stoppage_of(const StatusRow& row) {
  for (const Trouble& trouble : row.troubles) {
    if (trouble.activity == Activity::Capture && trouble.severity != Severity::Warning) {
      return CutOff{row.name, fmt::format("{} is not capturing: {}", row.name, trouble.cause)};
    }
  }
  if (row.role == Role::Sink || row.state != NodeState::Halted) return std::nullopt;
  return CutOff{row.name, fmt::format("{} is halted", row.name)};
}

class CutOffSearch {
 public:
  CutOffSearch(const Topology& topology, const std::vector<StatusRow>& rows) : topology_(topology) {
    for (const StatusRow& row : rows) rows_[{row.stream, row.name}] = &row;
  }

  // A topology has no cycles, so the search ends.
  const std::optional<CutOff>& of(const StatusRow& row) {
    if (const auto known = found_.find(&row); known != found_.end()) return known->second;
    std::optional<CutOff> first;
    for (const std::string& parent : topology_.node(row.name).parents.at(row.stream)) {
      const std::optional<CutOff> obstacle = between(parent, row);
      if (!obstacle) return found_[&row];
      if (!first) first = obstacle;
    }
    return found_[&row] = first;
  }

 private:
  std::optional<CutOff> between(const std::string& name, const StatusRow& child) {
    const auto found = rows_.find({child.stream, name});
    const StatusRow* parent = found == rows_.end() ? nullptr : found->second;
    const bool is_silent = parent == nullptr || parent->state == NodeState::Unreachable;
    // A child may well reach a parent that the operator's host does not.
    if (is_silent && child.state != NodeState::Unreachable && child.report->parent == name) return std::nullopt;
    if (parent != nullptr && of(*parent)) return of(*parent);
    return is_silent ? CutOff{name, fmt::format("{} is silent", name)} : stoppage_of(*parent);
  }

  const Topology& topology_;
  std::map<std::pair<std::string, std::string>, const StatusRow*> rows_;
  std::map<const StatusRow*, std::optional<CutOff>> found_;
};

}  // namespace

void mark_cut_off(const Topology& topology, std::vector<StatusRow>& rows) {
  CutOffSearch search(topology, rows);
  for (StatusRow& row : rows) {
    row.cut_off = search.of(row);
    if (!row.cut_off || row.state == NodeState::Unreachable) continue;
    row.healthy = false;
    if (row.state == NodeState::Streaming) row.state = NodeState::CatchingUp;
  }
}

}  // namespace fanlog
