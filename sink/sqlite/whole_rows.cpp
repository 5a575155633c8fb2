#include "sink/sqlite/whole_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "sink/sqlite/values.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

constexpr size_t kRowsKeptAtOnce = 100;

std::optional<std::string> whole_value(const Statement& statement, int column, const StoredColumn* known) {
  const Value stored = statement.value(column);
  if (stored.storage == Storage::Null) return std::nullopt;
  std::string text;
  if (known != nullptr && !is_foreign_value(read_cell(*known, stored, text))) return text;
  if (stored.storage == Storage::Real) return value::float_text(stored.real);
  return stored.storage == Storage::Blob ? value::bytes_text(stored.bytes) : statement.text(column);
}

// The plus keeps the live column's affinity, which may be a user's choice, from ruling out the staged table's index.
std::string same_values(const Layout& live, const Layout& staged, const std::vector<ColumnId>& ids) {
  std::vector<std::string> old_values;
  std::vector<std::string> new_values;
  for (const ColumnId id : ids) {
    old_values.push_back("+t." + quote_name(live.column(id)->name));
    new_values.push_back("s." + quote_name(staged.column(id)->name));
  }
  return fmt::format("({}) IS ({})", join(new_values, ", "), join(old_values, ", "));
}

}  // namespace

sql::NamedRow read_whole_row(const Statement& statement, int first, const Layout& layout) {
  sql::NamedRow row;
  for (int column = first; column < statement.columns(); ++column) {
    std::string name = statement.name(column);
    if (std::ranges::count(layout.generated, name, &StoredColumn::name) > 0) continue;
    const auto known = std::find_if(layout.columns.begin(), layout.columns.end(),
                                    [&](const StoredColumn& stored) { return stored.name == name; });
    row.emplace_back(std::move(name),
                     whole_value(statement, column, known == layout.columns.end() ? nullptr : &*known));
  }
  return row;
}

sql::LostRows lost_rows_of(const Layout& layout) {
  std::vector<std::string> names;
  std::vector<size_t> key;
  for (const StoredColumn& column : layout.columns) {
    if (std::count(layout.key.begin(), layout.key.end(), column.id) > 0) key.push_back(names.size());
    names.push_back(column.name);
  }
  return {std::move(names), std::move(key)};
}

void keep_rows_unlike(Database& database, const TableView& view, const sql::Built& table, sql::ConflictLog& log) {
  const Layout& live = table.live;
  if (live.columns.empty() || !table.staging || !store_alike(dialect(), *table.staging, live)) return;
  const Layout& staged = *table.staging;
  const std::string is_equal = same_values(live, staged, live.ids());
  Statement rows(
      database,
      fmt::format("SELECT s._rowid_, t.* FROM {} AS t LEFT JOIN {} AS s ON {} WHERE s._rowid_ IS NULL OR NOT {}",
                  quote_name(live.name), quote_name(staged.name),
                  staged.key.empty() ? is_equal : same_values(live, staged, staged.key), is_equal));
  Statement successor(
      database, fmt::format("SELECT {} FROM {} WHERE _rowid_ = ?", staged.names(live.ids()), quote_name(staged.name)));
  sql::LostRows lost = lost_rows_of({live.name, live.columns, staged.key});
  uint64_t bytes = 0;
  uint64_t unkept = 0;
  while (rows.next()) {
    if (log.is_filled_by(bytes)) {
      ++unkept;
      continue;
    }
    std::string by;
    if (rows.value(0).storage != Storage::Null && successor.bind_integer(1, rows.integer(0)).next()) {
      for (size_t place = 0; place < live.columns.size(); ++place) {
        std::string buffer;
        put_cell(by, read_cell(live.columns[place], successor.value(static_cast<int>(place)), buffer));
      }
      successor.reset();
    }
    lost.add_deleted(sql::Loss::Load, read_whole_row(rows, 1, live), by);
    if (lost.size() == kRowsKeptAtOnce) bytes += log.keep(view, lost);
  }
  log.keep(view, lost);
  log.count_unkept(unkept);
}

}  // namespace fanlog::sqlite
