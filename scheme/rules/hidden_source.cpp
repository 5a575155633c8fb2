#include "scheme/rules/hidden_source.h"

#include <fmt/core.h>

#include <algorithm>

namespace fanlog {

std::string hidden_source(const Column& column, const std::vector<Lineage::Match>& matches) {
  std::string hidden;
  if (column.possible_sources.empty()) return hidden;
  for (const Lineage::Match& match : matches) {
    const TableRule& rule = *match.rule;
    const auto is_hidden = [&](const std::string& name) {
      return rule.mask.contains(name) || std::ranges::count(rule.exclude_columns, name) > 0;
    };
    const auto is_named = [&](const std::string& name) {
      return is_hidden(name) || rule.rename_columns.contains(name);
    };
    if (is_named(column.name) || std::ranges::any_of(column.former_names, is_named)) return "";
    const auto found = std::ranges::find_if(column.possible_sources, is_hidden);
    if (found != column.possible_sources.end()) hidden = *found;
  }
  return hidden;
}

bool may_hold_values_of(const Table& table, const std::string& name) {
  return std::ranges::any_of(
      table.columns, [&](const Column& column) { return std::ranges::count(column.possible_sources, name) > 0; });
}

std::vector<std::string> withheld_columns(const Lineage& lineage, const Rules& sink) {
  std::vector<std::string> sentences;
  const std::vector<Lineage::Match> matches = lineage.matches(sink);
  for (const Column& column : lineage.table().columns) {
    const std::string hidden = hidden_source(column, matches);
    if (hidden.empty()) continue;
    sentences.push_back(fmt::format(
        "column {0} of table {1} is left out, as it may hold the values of {2}, which a rule hides; name it in "
        "`exclude_columns` or `mask`, or send it with `rename_columns = {{ {0} = \"{0}\" }}`",
        column.name, lineage.table().name.text(), hidden));
  }
  return sentences;
}

}  // namespace fanlog
