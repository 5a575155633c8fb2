#include "sink/sql/ddl/partition_view.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "sink/sql/ddl/layout.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::sql {
namespace {

// A partition's columns have the names of its parent's at the source, but their own ids and order.
std::optional<std::string> select_from(const Dialect& dialect, const TableView& partition, const TableView& parent,
                                       const Layout& whole) {
  const Layout part = layout_of(dialect, partition);
  std::vector<std::string> items;
  for (size_t i = 0; i < parent.cells.size(); ++i) {
    const auto cell = std::find_if(partition.cells.begin(), partition.cells.end(), [&](const TableView::Kept& kept) {
      return kept.column->name == parent.cells[i].column->name;
    });
    if (cell == partition.cells.end()) return std::nullopt;
    items.push_back(fmt::format("{} AS {}", part.names({cell->column->id}), quote_name(whole.columns[i].name)));
  }
  return fmt::format("SELECT {} FROM {}", join(items, ", "), quote_name(part.name));
}

std::optional<std::string> query_of(const Dialect& dialect, const TableView& parent,
                                    const std::vector<const TableView*>& partitions) {
  if (parent.cells.empty() || partitions.size() > dialect.most_union_terms()) return std::nullopt;
  const Layout whole = layout_of(dialect, parent);
  std::vector<std::string> parts;
  if (partitions.empty()) {
    for (const StoredColumn& column : whole.columns) parts.push_back("NULL AS " + quote_name(column.name));
    return fmt::format("SELECT {} LIMIT 0", join(parts, ", "));
  }
  for (const TableView* partition : partitions) {
    const std::optional<std::string> select = select_from(dialect, *partition, parent, whole);
    if (!select) return std::nullopt;
    parts.push_back(*select);
  }
  return join(parts, " UNION ALL ");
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
