#include "sink/mysql/ddl/table_spec.h"

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/mysql/quote.h"
#include "support/text/ascii.h"
#include "support/text/text.h"

namespace fanlog::mysql_sink {

std::string ColumnSpec::definition() const {
  std::string sql = type + (not_null ? " NOT NULL" : " NULL");
  if (!default_sql.empty()) sql += " DEFAULT " + default_sql;
  if (!stamp_sql.empty()) sql += " ON UPDATE " + stamp_sql;
  if (is_auto_increment) sql += " AUTO_INCREMENT";
  return is_invisible ? sql + " INVISIBLE" : sql;
}

const ColumnSpec* TableSpec::column(ColumnId id) const {
  const auto found = std::ranges::find(columns, id, &ColumnSpec::id);
  return found == columns.end() ? nullptr : &*found;
}

const ColumnSpec* TableSpec::column_named(std::string_view name) const {
  const auto found = std::ranges::find_if(columns, [&](const ColumnSpec& one) { return is_same_name(one.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

std::vector<size_t> TableSpec::key_places() const {
  std::vector<size_t> places;
  places.reserve(key.size());
  for (const ColumnId id : key) places.push_back(static_cast<size_t>(column(id) - columns.data()));
  return places;
}

void TableSpec::erase_column(ColumnId id) {
  std::erase_if(columns, [&](const ColumnSpec& one) { return one.id == id; });
  std::erase_if(indexes, [&](const IndexSpec& index) {
    return std::ranges::count(index.parts, id, &IndexSpec::Part::column) > 0;
  });
  if (std::ranges::count(key, id) > 0) key.clear();
}

std::string TableSpec::index_definition(const IndexSpec& index) const {
  constexpr std::array<std::string_view, 5> kWords{"KEY", "UNIQUE KEY", "PRIMARY KEY", "FULLTEXT KEY", "SPATIAL KEY"};
  std::vector<std::string> parts;
  parts.reserve(index.parts.size());
  for (const IndexSpec::Part& part : index.parts) {
    parts.push_back(mysql::quote_name(column(part.column)->name) +
                    (part.prefix == 0 ? "" : fmt::format("({})", part.prefix)) + (part.is_descending ? " DESC" : ""));
  }
  return fmt::format("{} {}({})", kWords.at(static_cast<size_t>(index.kind)),
                     index.kind == IndexSpec::Kind::Primary ? "" : mysql::quote_name(index.name) + ' ',
                     join(parts, ", "));
}

std::string TableSpec::definition() const {
  std::vector<std::string> items;
  items.reserve(columns.size() + indexes.size());
  for (const ColumnSpec& one : columns) items.push_back(mysql::quote_name(one.name) + ' ' + one.definition());
  for (const IndexSpec& index : indexes) items.push_back(index_definition(index));
  return fmt::format("({}) ENGINE=InnoDB ROW_FORMAT=DYNAMIC {}", join(items, ", "),
                     collation.empty() ? "CHARSET=utf8mb4" : "COLLATE=" + mysql::quote_name(collation));
}

bool is_same_name(std::string_view one, std::string_view other) {
  return one.size() == other.size() && (one == other || ascii::lower(one) == ascii::lower(other));
}

TableSpec arranged_for(const TableView& view, const TableSpec& stored) {
  TableSpec arranged{.source_name = view.table().name.text(), .key = stored.key};
  for (const TableView::Kept& cell : view.cells) {
    const ColumnSpec* column = stored.column(cell.column->id);
    if (column == nullptr) throw Mismatch("the target's table lacks column {}", cell.name);
    arranged.columns.push_back(*column);
    arranged.columns.back().source_name = cell.column->name;
  }
  const auto is_its_id = [&](size_t place, ColumnId id) { return view.cells[place].column->id == id; };
  if (!std::ranges::equal(view.key, stored.key, is_its_id)) throw Mismatch("the target's table has another key");
  return arranged;
}

}  // namespace fanlog::mysql_sink
