#include "scheme/rules/lineage.h"

#include <algorithm>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& name) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return glob_matches(pattern, name); });
}

const Column* column_named(const Table& table, const std::string& name) {
  const auto found = std::find_if(table.columns.begin(), table.columns.end(),
                                  [&](const Column& column) { return column.name == name; });
  return found == table.columns.end() ? nullptr : &*found;
}

// The names by which rules hold for the table, oldest first.
std::vector<std::string> ruling_names(const Table& table) {
  std::vector<std::string> names;
  for (const TableName& ancestor : table.former_ancestors) names.push_back(ancestor.text());
  for (std::string& name : names_of(table)) names.push_back(std::move(name));
  return names;
}

}  // namespace

// A column that was renamed away from `name` had it before the column that has it now. If several were, the oldest had
// it first, provided that it was created with that name. Otherwise the order is unknown.
const Column* first_holder_in(const Table& table, const std::string& name) {
  const Column* first = nullptr;
  for (const Column& column : table.columns) {
    if (!contains(column.former_names, name)) continue;
    if (first != nullptr) {
      throw Error("columns {} and {} were both once called {}; use a name that only one column has had", first->name,
                  column.name, name);
    }
    first = &column;
    if (column.former_names.front() == name) break;
  }
  return first != nullptr ? first : column_named(table, name);
}

std::vector<std::string> names_of(const Table& table) {
  std::vector<std::string> names;
  for (const TableName& former : table.former_names) names.push_back(former.text());
  names.push_back(table.name.text());
  return names;
}

Lineage::Lineage(const Catalog& catalog, const Table& table) {
  for (const Table* next = &table; next != nullptr && tables_.size() <= catalog.tables().size();) {
    tables_.push_back(next);
    next = next->partition_of == 0 ? nullptr : catalog.table(next->partition_of);
  }
}

bool Lineage::is_kept(const Rules& rules) const {
  bool wanted = rules.tables.empty();
  if (wanted && rules.exclude.empty()) return true;
  for (const Table* member : tables_) {
    if (matches_any(rules.exclude, member->name.text())) return false;
    for (const std::string& name : ruling_names(*member)) {
      if (name.find('*') == std::string::npos && contains(rules.exclude, name)) return false;
      wanted = wanted || matches_any(rules.tables, name);
    }
  }
  return wanted;
}

bool Lineage::is_named_by(const std::vector<std::string>& patterns) const {
  return !patterns.empty() && is_kept({.tables = patterns});
}

std::vector<Lineage::Match> Lineage::matches(const Rules& rules) const {
  std::vector<Match> found;
  if (rules.table_rules.empty()) return found;
  for (auto member = tables_.rbegin(); member != tables_.rend(); ++member) {
    for (const std::string& name : ruling_names(**member)) {
      const auto rule = rules.table_rules.find(name);
      if (rule == rules.table_rules.end()) continue;
      std::erase_if(found, [&](const Match& earlier) { return earlier.rule == &rule->second; });
      found.push_back({&rule->first, &rule->second, *member});
    }
  }
  return found;
}

bool Lineage::has_had(const Column& column, const std::string& name) const {
  if (column.name == name || contains(column.former_names, name)) return true;
  // A partition that was created after a column's rename lacks the former name, so its ancestors are asked too.
  return std::any_of(tables_.begin() + 1, tables_.end(), [&](const Table* ancestor) {
    const Column* counterpart = column_named(*ancestor, column.name);
    return counterpart != nullptr && contains(counterpart->former_names, name);
  });
}

bool Lineage::has_column(const std::string& name) const {
  return std::ranges::any_of(table().columns, [&](const Column& column) { return has_had(column, name); });
}

const Column* Lineage::first_holder(const Table& owner, const std::string& name) const {
  const Column* holder = first_holder_in(owner, name);
  return holder == nullptr ? nullptr : column_named(table(), holder->name);
}

}  // namespace fanlog
