#include "sink/writes/merged_row.h"

#include <optional>
#include <utility>

#include "scheme/writes/counter.h"

namespace fanlog {

void MergedRow::add(const TableView& view, Row before, Row after, bool is_derived) {
  if (row.empty() || before.empty() || after.empty()) {
    is_only_updated = false;
    hides_change |= row != before;
    row = after;
    return;
  }
  std::string merged;
  ByteReader present_cells(row);
  ByteReader old_cells(before);
  ByteReader new_cells(after);
  for (const TableView::Kept& kept : view.cells) {
    const Cell present = take_cell(present_cells);
    const Cell old = take_cell(old_cells);
    const Cell fresh = take_cell(new_cells);
    if (old == fresh || old == present) {
      put_cell(merged, old == fresh ? present : fresh);
      continue;
    }
    const std::optional<CounterSum> sum = add_difference(kept.column->kind, present.bytes, old.bytes, fresh.bytes);
    const bool adds_up = sum && kept.is_counter;
    put_cell(merged, adds_up ? Cell::value(sum->value) : fresh);
    hides_change |= !adds_up && present != fresh;
    hides_count |= !adds_up && sum && is_derived;
  }
  row = std::move(merged);
}

}  // namespace fanlog
