#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "scheme/rules/lineage.h"

namespace fanlog {

// The masks that a sink's rules put on the columns of one table.
struct TableMasks {
  // A fixed value is spelt here as a cell of its column. A mask that cannot hold is listed as "null", so that it still
  // hides the column.
  std::map<ColumnId, Mask> columns;
  // For each mask that cannot hold, the reason and the remedy.
  std::map<ColumnId, std::string> problems;
};

inline bool has_masks(const Rules& rules) {
  return std::any_of(rules.table_rules.begin(), rules.table_rules.end(),
                     [](const auto& rule) { return !rule.second.mask.empty() || !rule.second.unfit.empty(); });
}

// Returns a literal as the text that a cell of the column has for it, or nothing if the column would not hold it as it
// is.
std::optional<std::string> spell_as_cell(const Column& column, const std::string& literal);
// Whether the column can hold a fixed value that is spelt as a cell, and prints it in the same way.
bool holds_as_spelt(const Column& column, const std::string& value);

// A mask holds for every column that has ever had its name. Of several, the one that reveals least wins. An
// `unfit` rule counts as a mask of a column that has no other.
TableMasks find_masks(const Lineage& lineage, const std::vector<Lineage::Match>& matches);

}  // namespace fanlog
