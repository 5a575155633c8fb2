#include "scheme/rules/row_masker.h"

#include <algorithm>

#include "scheme/rules/mask_hash.h"
#include "scheme/rules/unfit.h"
#include "support/error.h"

namespace fanlog {

Cell mask_cell(const Mask& mask, ValueKind kind, const MaskKey* key, Cell cell, std::string& storage) {
  if (mask.is_for_unfit) {
    if (cell.state != Cell::State::Value || mask.kind == Mask::Kind::Text) return cell;
    if (mask.kind == Mask::Kind::Escaped) return Cell::value(storage = escape_zero_bytes(cell.bytes));
    if (!is_unfit(kind, cell.bytes)) return cell;
  }
  if (mask.kind == Mask::Kind::Null) return Cell::null();
  if (mask.kind == Mask::Kind::Value) return Cell::value(mask.value);
  if (cell.state != Cell::State::Value) return cell;
  FANLOG_ASSERT(key != nullptr);
  storage = hash_value(*key, kind, cell.bytes);
  return Cell::value(storage);
}

TableViewPtr with_mask_key(const TableViewPtr& view, const std::shared_ptr<const MaskKey>& key) {
  if (view->mask_identity.empty() || view->mask_key == key) return view;
  TableView keyed = *view;
  keyed.mask_key = key;
  return std::make_shared<const TableView>(std::move(keyed));
}

std::string failure_for_sinks(const std::vector<std::pair<SinkId, TableViewPtr>>& views, std::string failure) {
  for (const auto& [sink, view] : views) {
    const auto is_hidden = [](const TableView::Kept& kept) { return kept.mask && !kept.mask->is_for_unfit; };
    if (std::ranges::none_of(view->columns, is_hidden)) continue;
    return fmt::format("the source cannot read {}; the origin's log has the reason, which may quote a masked value",
                       view->table().name.text());
  }
  return failure;
}

RowMasker::RowMasker(TableViewPtr view) : view_(std::move(view)) {
  const std::vector<Column>& columns = view_->table().columns;
  for (const TableView::Kept& kept : view_->cells) {
    if (!kept.mask) continue;
    const auto place = std::count_if(columns.data(), kept.column, [](const Column& column) { return column.sent; });
    masked_.push_back({static_cast<size_t>(place), &kept});
  }
}

std::span<const Cell> RowMasker::mask(std::span<const Cell> row) {
  if (row.empty()) return row;
  cells_.assign(row.begin(), row.end());
  for (auto& [place, kept, storage] : masked_) {
    try {
      cells_.at(place) = mask_cell(*kept->mask, kept->column->kind, view_->mask_key.get(), row[place], storage);
    } catch (Error& failure) {
      failure.add_context(fmt::format("column {} of table {}", kept->column->name, view_->table().name.text()));
      throw;
    }
  }
  return cells_;
}

}  // namespace fanlog
