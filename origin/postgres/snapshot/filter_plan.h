#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "origin/postgres/snapshot/filter_sql.h"
#include "support/postgres/connection.h"

// Asks the source's planner what a load's filters leave of a table. `name` is the table's, quoted.
namespace fanlog::pg_source {

struct FilterPlan {
  uint64_t rows = 0;
  // Whether the source finds them without reading the whole table.
  bool uses_index = false;
};

FilterPlan plan_filter(pg::Connection& source, const std::string& name, const std::string& condition);

// The rows that each filter leaves of `all_rows`. It takes a fraction of a second however many there are.
std::vector<uint64_t> estimate_each(pg::Connection& source, const std::string& name,
                                    const std::vector<const Filter*>& filters, const FilteredTable& table,
                                    uint64_t all_rows);

}  // namespace fanlog::pg_source
