#include "sink/load/step_rows.h"

#include <algorithm>

#include "scheme/huge_rows.h"
#include "scheme/rules/verbatim.h"
#include "sink/apply/change_batch.h"
#include "sink/target/binary_loader.h"

namespace fanlog {

void StepRows::add(RowSection section) {
  count_ += section.changes.size();
  has_huge_row_ |= section.bytes->size() >= kHugeRowBytes;
  for (const Change& change : section.changes) rows_.push_back(change.after);
  sections_.push_back(std::move(section));
}

void StepRows::add(BinarySection section) {
  count_ += section.rows.count;
  has_huge_row_ |= section.bytes->size() >= kHugeRowBytes;
  binary_.push_back(section.rows);
  binary_sections_.push_back(std::move(section));
}

bool StepRows::is_like(const StepRows& other) const {
  if (count_ == 0 || other.count_ == 0) return true;
  if (binary_.empty() || other.binary_.empty()) return binary_.empty() == other.binary_.empty();
  return binary_.front().columns == other.binary_.front().columns;
}

void StepRows::add(StepRows other) {
  std::ranges::move(other.sections_, std::back_inserter(sections_));
  std::ranges::move(other.binary_sections_, std::back_inserter(binary_sections_));
  rows_.insert(rows_.end(), other.rows_.begin(), other.rows_.end());
  std::ranges::move(other.binary_, std::back_inserter(binary_));
  count_ += other.count_;
  has_huge_row_ |= other.has_huge_row_;
}

bool StepRows::suit(const TableView& view, TableLoader& loader) const {
  for (const RowSection& section : sections_) require_fit(section, &view);
  if (binary_.empty()) return true;
  const std::vector<BinaryColumn>& columns = binary_.front().columns;
  const auto is_alike = [&](const BinarySection& section) {
    return section.table == view.id() && section.rows.columns == columns;
  };
  const auto is_cell = [](const BinaryColumn& column, const TableView::Kept& cell) {
    return column.id == cell.column->id;
  };
  return sections_.empty() && std::ranges::all_of(binary_sections_, is_alike) && keeps_rows_verbatim(view) &&
         std::ranges::equal(columns, view.cells, is_cell) && loader.binary_loader() != nullptr &&
         loader.binary_loader()->reads_forms(view, columns);
}

void StepRows::load(const TableView& view, TableLoader& loader) const {
  if (!rows_.empty()) loader.load_rows(view, rows_);
  if (!binary_.empty()) loader.binary_loader()->load_binary_rows(view, binary_);
}

std::unique_ptr<SideLoad> StepRows::start_side_load(const TableView& view, TableLoader& loader,
                                                    SideWriter& sides) const {
  if (binary_.empty()) return sides.start_side_load(view, rows_);
  return loader.binary_loader()->start_binary_side_load(view, binary_);
}

}  // namespace fanlog
