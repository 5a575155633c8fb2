#include "sink/sqlite/table_writer.h"

#include <algorithm>
#include <utility>

#include "sink/sql/write/key_order.h"
#include "sink/sqlite/declarations.h"
#include "sink/sqlite/values.h"

namespace fanlog::sqlite {

TableWriter::TableWriter(Database& database, Reducer& reducer, const TableView& view, const Layout& stored,
                         std::string row_index)
    : store_(database, sql::arranged_for(dialect(), view, stored), std::move(row_index)),
      reducer_(reducer),
      key_(view.key),
      has_added_columns_(!added_columns(database, stored).empty()) {
  // Changes are applied one by one, and not as net changes, in four cases. Without a key, net changes save nothing
  // here. With a user's unique index, reordered changes could violate it. With a user's columns, a key change would
  // lose their values, as it becomes a delete and an insert. With a float or a native decimal in the key, the reducer
  // would take 0 and -0, or 1.0 and 1.00, for two keys, while SQLite takes them for one.
  const auto has_spellings = [&](size_t place) {
    const StoredColumn& column = store_.layout().columns[place];
    return is_float(column.kind) ||
           (column.kind == ValueKind::Decimal && column.form != ColumnForm::Exact && !column.scale);
  };
  needs_order_ = key_.empty() || has_unique_index(database, stored.name) || has_added_columns_ ||
                 std::any_of(key_.begin(), key_.end(), has_spellings);
}

bool TableWriter::suits(const TableView& view) const {
  const std::vector<StoredColumn>& columns = store_.layout().columns;
  return key_ == view.key && std::equal(columns.begin(), columns.end(), view.cells.begin(), view.cells.end(),
                                        [](const StoredColumn& column, const TableView::Kept& cell) {
                                          return column.id == cell.column->id && column.kind == cell.column->kind &&
                                                 column.form == dialect().column_form(*cell.column, cell.form);
                                        });
}

Drift TableWriter::apply(std::span<const Change> changes) {
  store_.name_refused_rows(false);
  return sql::apply_batch(*this, key_, changes);
}

bool TableWriter::try_apply(std::span<const Change> changes) {
  lost().set_wanted(false);
  bool fits = false;
  try {
    fits = apply(changes).total() == 0;
  } catch (const Error& refusal) {
    if (refusal.kind() == ErrorKind::Unavailable || refusal.kind() == ErrorKind::Mismatch) throw;
    finish();
  }
  lost().set_wanted(true);
  return fits;
}

std::vector<std::string> TableWriter::read(std::span<const Row> keys) {
  std::vector<std::string> rows;
  for (const Row key : keys) {
    if (std::optional<std::string> row = store_.read(key)) rows.push_back(std::move(*row));
  }
  return rows;
}

void TableWriter::repair(std::span<const Change> changes) {
  const auto find = [&](const std::vector<Row>& rows) {
    std::vector<std::vector<sql::NamedRow>> found;
    found.reserve(rows.size());
    for (const Row row : rows) found.push_back(store_.find_whole(row));
    return found;
  };
  store_.name_refused_rows(true);
  lost().watch_repair(changes, find, [&] { sql::apply_batch(*this, key_, changes); });
}

void TableWriter::load(std::span<const Row> rows) {
  store_.name_refused_rows(true);
  for (const Row row : rows) sql::overwrite(store_, row);
  store_.trim();
}

bool TableWriter::try_net(std::span<const Change> run) {
  if (needs_order_ || run.size() == 1) return false;
  drift_ += sql::apply_net(*this, key_, reducer_.reduce(run, key_));
  return true;
}

void TableWriter::apply_in_order(std::span<const Change> changes) {
  drift_ += sql::apply_in_order(store_, key_, changes);
}

Drift TableWriter::finish() {
  store_.trim();
  return std::exchange(drift_, {});
}

uint64_t TableWriter::remove_all(const std::vector<Row>& rows) {
  uint64_t removed = 0;
  for (const Row row : sorted(rows)) removed += store_.remove(row) ? 1 : 0;
  return removed;
}

uint64_t TableWriter::remove_strays(const std::vector<Row>& rows, const std::function<Row(Row)>& successor) {
  uint64_t removed = 0;
  for (const Row row : sorted(rows)) {
    const std::vector<sql::NamedRow> found = store_.find_whole(row);
    for (const sql::NamedRow& whole : found) lost().add_deleted(sql::Loss::Insert, whole, successor(row));
    removed += !found.empty() && store_.remove(row) ? 1 : 0;
  }
  return removed;
}

std::vector<Row> TableWriter::update_all(const std::vector<Row>& rows, bool /*masked*/) {
  std::vector<Row> missing;
  for (const Row row : sorted(rows)) {
    if (!store_.update(row)) missing.push_back(row);
  }
  return missing;
}

uint64_t TableWriter::insert_all(const std::vector<Row>& rows, const std::vector<Row>& absent) {
  for (const Row row : absent) sql::overwrite(store_, row);
  uint64_t overwritten = 0;
  for (const Row row : sorted(rows)) overwritten += sql::overwrite(store_, row) ? 1 : 0;
  return overwritten;
}

std::vector<Row> TableWriter::sorted(const std::vector<Row>& rows) const {
  return sql::in_key_order(rows, key_.front(), store_.layout().columns[key_.front()].kind == ValueKind::Integer);
}

}  // namespace fanlog::sqlite
