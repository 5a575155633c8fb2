#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheme/rules/filter.h"

// A load has the source leave out the rows that none of its sinks wants, which an index can do without reading them.
// The origin's own filters still decide on each row that comes, so a condition may let too many rows through, but never
// too few. A part that PostgreSQL might read otherwise, or refuse, is therefore left out.
namespace fanlog::pg_source {

struct FilteredColumn {
  // It is quoted.
  std::string name;
  // Whether PostgreSQL compares it with a literal as its kind says. It does not for an oid or a domain over an enum.
  bool is_comparable = false;
};

struct FilteredTable {
  // There is one for each sent column.
  std::vector<FilteredColumn> columns;
  bool is_utf8 = false;
};

// An SQL condition that holds for every row that passes one of the filters. It gives nothing if that may be any row,
// as it is when a filter is null.
std::optional<std::string> condition_for(const std::vector<const Filter*>& filters, const FilteredTable& table);

}  // namespace fanlog::pg_source
