#pragma once

#include <map>
#include <span>
#include <string>

#include "scheme/change.h"
#include "scheme/rules/shape.h"

// Values of another kind of source that PostgreSQL has no place for: dates that are in no calendar, and zero bytes in
// text. The server would refuse them too, but could name neither the column nor the rule that maps them.
namespace fanlog::pg {

// The columns that may have such values, as TargetConnector::narrow_columns gives them.
std::map<ColumnId, size_t> narrow_columns(const TableView& view);

// These throw an Error with the column and the rule. The first names the row too; of a change, the engine does that.
void require_fit_rows(const TableView& view, std::span<const Row> rows, const std::string& sink);
void require_fit_changes(const TableView& view, std::span<const Change> changes, const std::string& sink);

}  // namespace fanlog::pg
