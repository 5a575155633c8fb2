#include <algorithm>
#include <set>

#include "scheme/rules/expression.h"
#include "scheme/rules/hidden_source.h"
#include "scheme/rules/lineage.h"
#include "scheme/rules/shape.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

void warn_of_patterns(const Shape& shape, const Rules& sink, std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  std::set<std::string> schemas;
  for (const auto& [id, definition] : shape.catalog.tables()) {
    for (std::string& name : names_of(*definition->table)) names.push_back(std::move(name));
    schemas.insert(definition->table->name.schema);
  }
  const auto check = [&](std::string_view key, const std::string& pattern) {
    if (std::any_of(names.begin(), names.end(), [&](const std::string& name) { return glob_matches(pattern, name); })) {
      return;
    }
    warnings.push_back(fmt::format("`{}` has {}, which matches no table; write it as schema.name", key, pattern));
  };
  for (const std::string& pattern : sink.tables) check("tables", pattern);
  for (const std::string& pattern : sink.exclude) check("exclude", pattern);
  for (const std::string& pattern : sink.writes) {
    const auto is_named = [&](const auto& entry) {
      return Lineage(shape.catalog, entry.second->table()).is_named_by({pattern});
    };
    if (std::any_of(shape.tables.begin(), shape.tables.end(), is_named)) continue;
    warnings.push_back(
        fmt::format("`writes` has {}, which matches no table that the sink keeps; check its spelling", pattern));
  }
  for (const auto& [schema, renamed] : sink.rename_schemas) {
    if (schemas.contains(schema)) continue;
    warnings.push_back(fmt::format("schema {} is renamed, but has no table; check its spelling", schema));
  }
}

void warn_of_columns(const std::string& name, const TableRule& rule, const std::vector<Lineage>& tables,
                     std::vector<std::string>& warnings) {
  const auto check = [&](std::string_view key, const std::string& column_name) {
    if (std::ranges::any_of(tables, [&](const Lineage& lineage) { return lineage.has_column(column_name); })) return;
    warnings.push_back(
        fmt::format("`{}` of table {} has {}, which matches no column; check its spelling", key, name, column_name));
  };
  // An operator who took such a name for a misspelling would remove it, and so release the columns that it withholds.
  const auto check_hidden = [&](std::string_view key, const std::string& column_name) {
    const auto withholds = [&](const Lineage& lineage) { return may_hold_values_of(lineage.table(), column_name); };
    if (std::ranges::none_of(tables, withholds)) check(key, column_name);
  };
  for (const std::string& column : rule.exclude_columns) check_hidden("exclude_columns", column);
  for (const auto& [column, mask] : rule.mask) check_hidden("mask", column);
  for (const auto& [column, mapping] : rule.unfit) check("unfit", column);
  for (const auto& [column, renamed] : rule.rename_columns) check("rename_columns", column);
  for (const auto& [column, form] : rule.column_forms) check("sqlite_types", column);
  for (const std::string& column : rule.counters) check("counters", column);
}

void collect_columns(const Expression& expression, std::set<std::string>& names) {
  if (expression.is_column()) names.insert(expression.text);
  for (const Expression& part : expression.parts) collect_columns(part, names);
}

// A rule stays with the column that had a name first. If that column was renamed and another took the name, the rule's
// author may mean the other one, so this warns.
void warn_of_reused_names(const Lineage::Match& match, std::set<std::string>& warnings) {
  std::set<std::string> names;
  for (const auto& [column, renamed] : match.rule->rename_columns) names.insert(column);
  for (const auto& [column, form] : match.rule->column_forms) names.insert(column);
  names.insert(match.rule->counters.begin(), match.rule->counters.end());
  if (!match.rule->where.empty()) collect_columns(parse_where(match.rule->where), names);
  for (const Column& present : match.owner->columns) {
    if (!names.contains(present.name)) continue;
    const Column* first = first_holder_in(*match.owner, present.name);
    if (first == &present) continue;
    warnings.insert(fmt::format("in the rules of table {}, {} means the column that had this name first, now called {}",
                                *match.name, present.name, first->name));
  }
}

}  // namespace

std::vector<std::string> rule_warnings(const Shape& shape, const Rules& sink) {
  std::vector<std::string> warnings;
  warn_of_patterns(shape, sink, warnings);
  std::map<std::string, std::vector<Lineage>> governed;
  std::set<std::string> reuses;
  for (const auto& [id, view] : shape.tables) {
    const Lineage lineage(shape.catalog, view->table());
    for (std::string& sentence : withheld_columns(lineage, sink)) warnings.push_back(std::move(sentence));
    for (const Lineage::Match& match : lineage.matches(sink)) {
      governed[*match.name].push_back(lineage);
      if (view->problem.empty()) warn_of_reused_names(match, reuses);
    }
  }
  warnings.insert(warnings.end(), reuses.begin(), reuses.end());
  for (const auto& [name, rule] : sink.table_rules) {
    if (governed.contains(name)) {
      warn_of_columns(name, rule, governed[name], warnings);
    } else {
      warnings.push_back(fmt::format(
          "the rules of table {} match no table that the sink keeps; check the name, `tables` and `exclude`", name));
    }
  }
  return warnings;
}

}  // namespace fanlog
