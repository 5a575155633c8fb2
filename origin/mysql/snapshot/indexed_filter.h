#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheme/mysql/native_table.h"
#include "scheme/rules/filter.h"

namespace fanlog::mysql_source {

// A condition that an index can answer, and that holds for every row which passes one of a read's filters. The origin's
// own filters still decide on each row that comes, so it does no harm that a collation lets more rows through.
struct IndexedFilter {
  ColumnId column = 0;
  std::string condition;
};

// It finds one if every filter demands listed values of the same column, as `store = 7` does, that column holds
// integers or utf8mb4 text, and an index begins with it. A null filter passes every row.
std::optional<IndexedFilter> find_indexed_filter(const std::vector<const Filter*>& filters,
                                                 const mysql::NativeTable& native);

}  // namespace fanlog::mysql_source
