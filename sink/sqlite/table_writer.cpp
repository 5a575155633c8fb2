#include "sink/sqlite/table_writer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "sink/sqlite/additions.h"
#include "sink/sqlite/values.h"
#include "support/error.h"

namespace fanlog::sqlite {
namespace {

// `stored` with its columns in the order of the view's cells.
Layout arranged(const Layout& stored, const TableView& view) {
  Layout result = layout_of(view);
  if (!result.stores_like(stored) || result.key != stored.key) {
    throw Error("its stored columns or key are out of date; load it again with `fanlog reload`");
  }
  result.name = stored.name;
  for (StoredColumn& column : result.columns) column.name = stored.column(column.id)->name;
  return result;
}

}  // namespace

TableWriter::TableWriter(Database& database, const TableView& view, const Layout& stored, std::string row_index)
    : store_(database, arranged(stored, view), std::move(row_index)), key_(view.key) {
  // Net changes could break a user's unique index that the order keeps, would lose a user's values when a key changes,
  // and take 0 and -0 for two keys. Without a key they save nothing here.
  in_order_ =
      key_.empty() || has_unique_index(database, stored.name) || !added_columns(database, stored).empty() ||
      std::any_of(key_.begin(), key_.end(), [&](size_t place) { return is_float(view.cells[place].column->kind); });
}

bool TableWriter::suits(const TableView& view) const {
  const std::vector<StoredColumn>& columns = store_.layout().columns;
  return key_ == view.key && std::equal(columns.begin(), columns.end(), view.cells.begin(), view.cells.end(),
                                        [](const StoredColumn& column, const TableView::Kept& cell) {
                                          return column.id == cell.column->id && column.kind == cell.column->kind;
                                        });
}

Drift TableWriter::apply(std::span<const Change> changes, Reducer& reducer) {
  drift_ = {};
  for (auto next = changes.begin(); next != changes.end();) {
    const auto end = std::find_if(
        next, changes.end(), [&](const Change& change) { return in_order_ || Reducer::needs_order(change, key_); });
    if (end - next > 1) {
      apply_net(reducer.reduce({next, end}, key_));
      next = end;
    } else {
      apply_one(*next++);
    }
  }
  store_.trim();
  return drift_;
}

void TableWriter::load(std::span<const Row> rows) {
  for (const Row row : rows) insert(row);
  store_.trim();
}

void TableWriter::apply_net(const NetChanges& net) {
  drift_ += net.drift;
  for (const auto& [lead, row] : sorted(net.deletes)) drift_.deletes_of_no_row += store_.remove(cells(row)) ? 0 : 1;
  for (const Row row : net.strays) drift_.inserts_over_a_row += store_.remove(cells(row)) ? 1 : 0;
  for (const auto& [lead, row] : sorted(net.updates)) update(row);
  for (const Row row : net.patches) {
    if (store_.update(cells(row))) continue;
    ++drift_.updates_of_no_row;
    ++drift_.rows_not_restored;
  }
  for (const auto& [lead, row] : sorted(net.inserts)) insert(row);
}

// Roughly in the key's order, so that rows on one page are written together.
TableWriter::SortedRows TableWriter::sorted(const std::vector<Row>& rows) const {
  SortedRows result;
  result.reserve(rows.size());
  for (const Row row : rows) result.emplace_back(lead_of(row), row);
  const auto by_lead = [](const auto& one, const auto& other) { return one.first < other.first; };
  if (!std::is_sorted(result.begin(), result.end(), by_lead)) std::stable_sort(result.begin(), result.end(), by_lead);
  return result;
}

// The key's first integer, or its first seven bytes.
int64_t TableWriter::lead_of(Row row) const {
  ByteReader reader(row);
  for (size_t place = 0; place < key_.front(); ++place) take_cell(reader);
  const std::string_view text = take_cell(reader).bytes;
  int64_t lead = 0;
  if (store_.layout().columns[key_.front()].kind == ValueKind::Integer) {
    std::from_chars(text.data(), text.data() + text.size(), lead);
  } else {
    for (size_t i = 0; i < 7; ++i) lead = lead * 256 + (i < text.size() ? static_cast<uint8_t>(text[i]) : 0);
  }
  return lead;
}

void TableWriter::apply_one(const Change& change) {
  if (change.operation == Operation::Truncate) {
    store_.clear();
  } else if (change.operation == Operation::Insert) {
    insert(change.after);
  } else if (change.operation == Operation::Delete) {
    drift_.deletes_of_no_row += store_.remove(cells(change.before)) ? 0 : 1;
  } else if (key_.empty() || changes_key(change, key_)) {
    move(change.before, change.after);
  } else {
    update(change.after);
  }
}

void TableWriter::insert(Row row) {
  if (store_.insert(cells(row))) return;
  ++drift_.inserts_over_a_row;
  const std::optional<int64_t> rowid = store_.find(cells_);
  FANLOG_ASSERT(rowid.has_value());
  store_.update_at(*rowid, cells_);
}

void TableWriter::update(Row row) {
  if (store_.update(cells(row))) return;
  ++drift_.updates_of_no_row;
  restore(row);
}

void TableWriter::move(Row before, Row after) {
  const std::optional<int64_t> moved = store_.find(cells(before));
  const std::optional<int64_t> in_the_way = key_.empty() ? std::nullopt : store_.find(cells(after));
  if (!moved) {
    ++drift_.updates_of_no_row;
    if (!in_the_way) return restore(after);
  } else if (in_the_way && in_the_way != moved) {
    ++drift_.inserts_over_a_row;
    store_.remove_at(*in_the_way);
  }
  store_.update_at(moved ? *moved : *in_the_way, cells(after));
}

void TableWriter::restore(Row row) {
  if (has_unchanged_cell(row)) {
    ++drift_.rows_not_restored;
  } else {
    store_.insert(cells(row));
  }
}

const std::vector<Cell>& TableWriter::cells(Row row) {
  unpack(row, cells_);
  if (cells_.size() != store_.layout().columns.size()) {
    throw Error("a row has {} cells for {} columns", cells_.size(), store_.layout().columns.size());
  }
  return cells_;
}

}  // namespace fanlog::sqlite
