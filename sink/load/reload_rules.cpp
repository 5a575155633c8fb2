#include "sink/load/reload_rules.h"

#include <algorithm>
#include <set>

#include "sink/target/stored_form.h"

namespace fanlog {

bool misses_rows(const TableView& before, const TableView& after) {
  if (!before.flows() || !after.flows() || before.filter_identity != after.filter_identity) return true;
  std::set<ColumnId> withheld;
  for (const Column& column : before.table().columns) withheld.insert(column.id);
  for (const TableView::Kept& cell : before.cells) withheld.erase(cell.column->id);
  return std::any_of(after.cells.begin(), after.cells.end(),
                     [&](const TableView::Kept& cell) { return withheld.contains(cell.column->id); });
}

bool has_same_cells(const TableView& before, const TableView& after) {
  const auto has_same_form = [](const TableView::Kept& one, const TableView::Kept& other) {
    return one.form == other.form;
  };
  return std::ranges::equal(before.cells, after.cells, has_same_form) && before.key == after.key &&
         before.table().key == after.table().key && before.columns.size() == after.columns.size() &&
         source_forms(before) == source_forms(after);
}

}  // namespace fanlog
