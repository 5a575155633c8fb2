#include "origin/rule_check.h"

#include <fmt/core.h>

#include "scheme/rules/shape.h"

namespace fanlog {

void check_rules(const Catalog& catalog, const Topology& topology, const std::string& name, SourceFindings& findings) {
  for (const std::string& sink : topology.sinks_of(topology.node(name).stream())) {
    const Shape shape = project(catalog, topology.node(name).rules, topology.node(sink).rules);
    for (const auto& [id, view] : shape.tables) {
      if (!view->problem.empty()) findings.obstacles.push_back(fmt::format("for {}: {}", sink, view->problem));
    }
    for (const std::string& warning : rule_warnings(shape, topology.node(sink).rules)) {
      findings.advice.push_back(fmt::format("for {}: {}", sink, warning));
    }
  }
}

}  // namespace fanlog
