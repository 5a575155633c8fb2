#pragma once

#include <optional>
#include <string>

#include "scheme/rules/shape.h"
#include "sink/sql/ddl/dialect.h"

namespace fanlog::sql {

// A query of the rows of all partitions that the shape has of `parent`. There is none if the table has no columns, too
// many partitions for one query, or one that lacks a column.
std::optional<std::string> partition_query(const Dialect& dialect, const Shape& shape, const TableView& parent);

}  // namespace fanlog::sql
