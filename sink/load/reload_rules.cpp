#include "sink/load/reload_rules.h"

#include <algorithm>
#include <set>

#include "sink/target/stored_form.h"

namespace fanlog {
namespace {

// A target's cast of a masked value need not give the mask of the value that the source cast.
bool changes_mask(const TableView::Kept& before, const TableView::Kept& after) {
  if (before.mask != after.mask) return true;
  return after.mask && after.mask->kind == Mask::Kind::Hashed &&
         (before.column->kind != after.column->kind || before.column->text_form != after.column->text_form);
}

bool changes_masks(const TableView& before, const TableView& after) {
  if (before.mask_identity.empty() && after.mask_identity.empty()) return false;
  return std::any_of(after.cells.begin(), after.cells.end(), [&](const TableView::Kept& now) {
    return std::any_of(before.cells.begin(), before.cells.end(), [&](const TableView::Kept& then) {
      return then.column->id == now.column->id && changes_mask(then, now);
    });
  });
}

}  // namespace

bool misses_rows(const TableView& before, const TableView& after) {
  if (!before.flows() || !after.flows() || before.filter_identity != after.filter_identity) return true;
  if (changes_masks(before, after)) return true;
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
