#include "topology/masks.h"

#include <fmt/core.h>

#include <algorithm>

#include "topology/names.h"

namespace fanlog {
namespace {

// Returns the node and all above it.
std::vector<const NodeSpec*> line_above(const Topology& topology, const std::string& name, const std::string& stream) {
  std::vector<const NodeSpec*> line{&topology.node(name)};
  for (size_t next = 0; next < line.size(); ++next) {
    const auto parents = line[next]->parents.find(stream);
    if (parents == line[next]->parents.end()) continue;
    for (const std::string& parent : parents->second) {
      const NodeSpec* node = topology.find(parent);
      if (node != nullptr && std::count(line.begin(), line.end(), node) == 0) line.push_back(node);
    }
  }
  return line;
}

// A hash tells more than the other masks do, as it shows which values are equal.
bool hides_as_well(const Rules& rules, const std::string& table, const std::string& column, const Mask& mask) {
  if (std::count(rules.exclude.begin(), rules.exclude.end(), table) > 0) return true;
  const auto rule = rules.table_rules.find(table);
  if (rule == rules.table_rules.end()) return false;
  const std::vector<std::string>& excluded = rule->second.exclude_columns;
  if (std::count(excluded.begin(), excluded.end(), column) > 0) return true;
  const auto own = rule->second.mask.find(column);
  return own != rule->second.mask.end() && (own->second.kind != Mask::Kind::Hashed || mask.kind == Mask::Kind::Hashed);
}

}  // namespace

std::string mask_bypass(const Topology& topology, const std::string& sink, const std::string& parent,
                        const std::string& stream) {
  const NodeSpec* origin = topology.find_origin(stream);
  if (origin == nullptr || origin->seal) return "";
  for (const NodeSpec* above : line_above(topology, parent, stream)) {
    for (const auto& [table, rule] : above->rules.table_rules) {
      for (const auto& [column, mask] : rule.mask) {
        if (hides_as_well(topology.node(sink).rules, table, column, mask)) continue;
        return fmt::format(
            "{0} masks {2} of {3}, and its queue would hold that column for {1}, which lacks the mask. Give {1} the "
            "same mask or another parent, or set seal = true for {4}.",
            above->name, sink, shown(column), shown(table), origin->name);
      }
    }
  }
  return "";
}

}  // namespace fanlog
