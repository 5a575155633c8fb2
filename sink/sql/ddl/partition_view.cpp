#include "sink/sql/ddl/partition_view.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "sink/sql/ddl/layout.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::sql {
namespace {

// Returns the quoted names of a table's columns on the target, generated ones too, by their names at the source. Those
// are the same in a partition and in its parent, whereas ids and order are not.
std::map<std::string, std::string> names_by_source(const Dialect& dialect, const TableView& view) {
  const Layout layout = declared_layout(dialect, view);
  std::map<std::string, std::string> names;
  for (const std::vector<StoredColumn>* columns : {&layout.columns, &layout.generated}) {
    for (const StoredColumn& column : *columns) names[view.table().column(column.id)->name] = quote_name(column.name);
  }
  return names;
}

std::optional<std::string> query_of(const Dialect& dialect, const TableView& parent,
                                    const std::vector<const TableView*>& partitions) {
  if (parent.cells.empty() || partitions.size() > dialect.most_union_terms()) return std::nullopt;
  const std::map<std::string, std::string> whole = names_by_source(dialect, parent);
  std::vector<std::map<std::string, std::string>> parts;
  parts.reserve(partitions.size());
  for (const TableView* partition : partitions) parts.push_back(names_by_source(dialect, *partition));
  std::vector<std::vector<std::string>> items(std::max<size_t>(parts.size(), 1));
  for (const TableView::Kept& kept : parent.columns) {
    const std::string& name = kept.column->name;
    if (!whole.contains(name) || !std::ranges::all_of(parts, [&](const auto& part) { return part.contains(name); })) {
      if (kept.column->sent) return std::nullopt;
      continue;
    }
    for (size_t i = 0; i < items.size(); ++i) {
      items[i].push_back(fmt::format("{} AS {}", parts.empty() ? "NULL" : parts[i].at(name), whole.at(name)));
    }
  }
  if (parts.empty()) return fmt::format("SELECT {} LIMIT 0", join(items[0], ", "));
  std::vector<std::string> selects;
  selects.reserve(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    selects.push_back(fmt::format("SELECT {} FROM {}", join(items[i], ", "), quote_name(table_name(*partitions[i]))));
  }
  return join(selects, " UNION ALL ");
}

}  // namespace

std::optional<std::string> partition_query(const Dialect& dialect, const Shape& shape, const TableView& parent) {
  std::vector<TableId> below = shape.catalog.partitions_below(parent.id());
  std::sort(below.begin(), below.end());
  std::vector<const TableView*> partitions;
  for (const TableId id : below) {
    if (const TableViewPtr view = shape.tables.get(id); view && view->table().holds_rows)
      partitions.push_back(view.get());
  }
  return query_of(dialect, parent, partitions);
}

}  // namespace fanlog::sql
