#pragma once

#include "scheme/rules/shape.h"

namespace fanlog {

// Whether the sink keeps every row of the table, and the values of its columns as the source has them. Only then may
// rows bypass the router. The rules may still rename things and leave columns out.
//
// It compares the view with one that has only the members that are known to be harmless, so any other kind of rule
// makes it false without being named here.
inline bool keeps_rows_verbatim(const TableView& view) {
  TableView plain{.definition = view.definition, .name = view.name, .key = view.key};
  plain.refuses_writes = view.refuses_writes;
  for (const TableView::Kept& kept : view.columns) plain.columns.push_back({.column = kept.column, .name = kept.name});
  for (const TableView::Kept& kept : view.cells) plain.cells.push_back({.column = kept.column, .name = kept.name});
  return view == plain;
}

}  // namespace fanlog
