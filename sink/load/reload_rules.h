#pragma once

#include "scheme/rules/shape.h"

// What a change of scheme does to the rows that a sink holds of a table.
namespace fanlog {

// Whether the view now asks for rows or cells that were not sent before, or were sent under another mask.
bool misses_rows(const TableView& before, const TableView& after);

// Whether rows that were read for one view also fit the other.
bool has_same_cells(const TableView& before, const TableView& after);

}  // namespace fanlog
