#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "scheme/rules/shape.h"

// Whether values that were stored under one definition of a column still hold under another.
//
// A schema change can alter every value of a column with no row change in the stream, so a target that missed it would
// be wrong in silence. It can do so in two ways: the target stores the column as something else, or the source prints
// the same values differently. Only the first depends on the target. SQLite stores `integer` and `bigint` alike, for
// example, and a feed does not.
namespace fanlog {

// It points into the definition that it was taken from.
template <typename StoredAs>
struct StoredForm {
  ColumnId column = 0;
  StoredAs stored_as;
  // See Column::text_form.
  std::string_view text_form;

  bool operator==(const StoredForm&) const = default;
};

// Whether a column that is in both has changed its form, so that only a load can make its values right.
template <typename StoredAs>
bool outdates_values(std::vector<StoredForm<StoredAs>> before, const std::vector<StoredForm<StoredAs>>& after) {
  using Form = StoredForm<StoredAs>;
  const auto by_column = [](const Form& one, const Form& other) { return one.column < other.column; };
  std::sort(before.begin(), before.end(), by_column);
  return std::any_of(after.begin(), after.end(), [&](const Form& now) {
    const auto old = std::lower_bound(before.begin(), before.end(), now, by_column);
    return old != before.end() && old->column == now.column && *old != now;
  });
}

struct SourceType {
  std::string_view name;
  ValueKind kind = ValueKind::Other;

  bool operator==(const SourceType&) const = default;
};

// The forms of a view's cells for whoever keeps values in the source's own types, as a load under way does.
inline std::vector<StoredForm<SourceType>> source_forms(const TableView& view) {
  std::vector<StoredForm<SourceType>> forms;
  forms.reserve(view.cells.size());
  for (const TableView::Kept& cell : view.cells) {
    forms.push_back({cell.column->id, {cell.column->type, cell.column->kind}, cell.column->text_form});
  }
  return forms;
}

}  // namespace fanlog
