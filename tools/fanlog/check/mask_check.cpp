#include "tools/fanlog/check/mask_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "scheme/rules/hidden_source.h"
#include "scheme/rules/lineage.h"
#include "scheme/rules/mask.h"

namespace fanlog {
namespace {

// Version 1 is the file as it was at the first start, which no activation has looked at.
bool was_activated(const Topology* running, const std::string& sink, const std::string& table,
                   const std::string& column) {
  const NodeSpec* node = running != nullptr && running->version > 1 ? running->find(sink) : nullptr;
  if (node == nullptr) return false;
  const auto rule = node->rules.table_rules.find(table);
  return rule != node->rules.table_rules.end() && rule->second.mask.contains(column);
}

// The tables that each rule holds for, whether or not the sink keeps them.
std::map<std::string, std::vector<Lineage>> tables_by_rule(const Catalog& catalog, const Rules& rules) {
  std::map<std::string, std::vector<Lineage>> tables;
  for (const auto& [id, definition] : catalog.tables()) {
    const Lineage lineage(catalog, *definition->table);
    for (const Lineage::Match& match : lineage.matches(rules)) tables[*match.name].push_back(lineage);
  }
  return tables;
}

}  // namespace

bool has_any_mask(const Topology& topology) {
  return std::ranges::any_of(topology.nodes, [](const auto& node) { return has_masks(node.second.rules); });
}

std::vector<std::string> find_unmatched_masks(const Topology& wanted, const std::string& origin, const Catalog& catalog,
                                              const Topology* running) {
  std::vector<std::string> findings;
  for (const std::string& sink : wanted.sinks_of(wanted.node(origin).stream())) {
    const Rules& rules = wanted.node(sink).rules;
    if (!has_masks(rules)) continue;
    std::map<std::string, std::vector<Lineage>> tables = tables_by_rule(catalog, rules);
    for (const auto& [table, rule] : rules.table_rules) {
      const std::vector<Lineage>& governed = tables[table];
      // A rule under [defaults] may be meant for the sinks of another source.
      if (governed.empty() && wanted.origins().size() > 1) continue;
      for (const auto& entry : rule.mask) {
        const std::string& column = entry.first;
        const auto has_it = [&](const Lineage& lineage) {
          return lineage.has_column(column) || may_hold_values_of(lineage.table(), column);
        };
        if (std::ranges::any_of(governed, has_it) || was_activated(running, sink, table, column)) continue;
        findings.push_back(fmt::format("{} masks {} of {}, but the source has no such {}, so that mask hides nothing",
                                       sink, column, table, governed.empty() ? "table" : "column"));
      }
    }
  }
  return findings;
}

}  // namespace fanlog
