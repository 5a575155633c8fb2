#pragma once

#include <map>
#include <string>

#include "scheme/rules/shape.h"

namespace fanlog::sqlite {

// For each partitioned table of the shape, a query of all its partitions' rows. A table is left out if it has no
// columns, too many partitions for one query, or one that lacks a column.
std::map<TableId, std::string> partition_queries(const Shape& shape);

}  // namespace fanlog::sqlite
