#include "sink/mysql/ddl/indexes.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace fanlog::mysql_sink {
namespace {

using IndexKind = IndexSpec::Kind;

constexpr uint32_t kMostIndexBytes = 3072;
constexpr size_t kMostIndexParts = 16;
// One of the server's 64 is kept for the row index.
constexpr size_t kMostIndexes = 63;
// A unique index on prefixes refuses rows that differ only later, so it stays unique only if they are this long.
constexpr uint32_t kShortestUniquePrefix = 255;
constexpr size_t kRowIndexParts = 6;
constexpr uint32_t kRowIndexPrefix = 50;

class IndexPlanner {
 public:
  IndexPlanner(TableSpec& table, const TableView& view, const std::vector<TypedColumn>& columns)
      : table_(table), view_(view), columns_(columns) {}

  void add_neutral(const Index& source) {
    IndexSpec index{source.name, source.unique ? IndexKind::Unique : IndexKind::Plain};
    for (const ColumnId id : source.columns) {
      if (std::ranges::count(index.parts, id, &IndexSpec::Part::column) == 0) index.parts.push_back({id});
    }
    if (!is_kept(index) || (source.unique && is_on_key(index))) return;
    if (shorten(index)) add(std::move(index));
  }

  void add_native(const mysql::NativeIndex& source, bool is_same_vendor) {
    if (source.kind == mysql::NativeIndex::Kind::Vector) return;
    IndexSpec index{source.name, static_cast<IndexKind>(source.kind)};
    for (const auto& part : source.parts) index.parts.push_back({part.column, part.prefix, part.is_descending});
    if (!is_kept(index)) return;
    // MariaDB makes a unique index of any length, as a hash. A rule may also have made a column large.
    const bool is_ordinary = index.kind != IndexKind::Fulltext && index.kind != IndexKind::Spatial;
    const bool may_be_too_long = !is_same_vendor || std::ranges::any_of(index.parts, [&](const IndexSpec::Part& part) {
      return view_.cells[place_of(part.column)].mask.has_value();
    });
    if (is_ordinary && may_be_too_long && !shorten(index)) return;
    if (index.kind == IndexKind::Spatial && !table_.column(index.parts[0].column)->not_null) return;
    add(std::move(index));
  }

  // Marks the index by which rows are found, and adds one if there is none.
  void settle_key() {
    const auto serves = [&](const IndexSpec& index) { return index.is_unique() && is_on_key(index); };
    if (const auto found = std::ranges::find_if(table_.indexes, serves); found != table_.indexes.end()) {
      found->is_essential = true;
      return;
    }
    IndexSpec key{"PRIMARY", IndexKind::Primary, {}, true};
    for (const ColumnId id : table_.key) key.parts.push_back({id});
    IndexSpec shortened = key;
    if (!key.parts.empty() && shorten(shortened) && shortened == key) {
      std::erase_if(table_.indexes, [](const IndexSpec& index) { return index.kind == IndexKind::Primary; });
      table_.indexes.insert(table_.indexes.begin(), std::move(key));
    } else {
      add_row_index();
    }
  }

  // A table has one such column at most, and an index must begin with it.
  void settle_auto_increment() {
    bool is_taken = false;
    for (ColumnSpec& column : table_.columns) {
      if (!column.is_auto_increment) continue;
      const auto found = std::ranges::find_if(table_.indexes, [&](const IndexSpec& index) {
        return index.parts[0].column == column.id && index.name != kRowIndex;
      });
      column.is_auto_increment = found != table_.indexes.end() && !is_taken;
      if (column.is_auto_increment) found->is_essential = is_taken = true;
    }
  }

 private:
  size_t place_of(ColumnId id) const { return static_cast<size_t>(table_.column(id) - table_.columns.data()); }

  bool is_kept(const IndexSpec& index) const {
    const auto is_there = [&](const IndexSpec::Part& part) { return table_.column(part.column) != nullptr; };
    return !index.parts.empty() && std::ranges::all_of(index.parts, is_there);
  }

  bool is_on_key(const IndexSpec& index) const {
    std::vector<ColumnId> ids;
    for (const IndexSpec::Part& part : index.parts) ids.push_back(part.column);
    return std::is_permutation(ids.begin(), ids.end(), table_.key.begin(), table_.key.end());
  }

  // Gives prefixes to the columns that are too long. Returns false if that does not help.
  bool shorten(IndexSpec& index) const {
    std::vector<TypedColumn> parts;
    for (const IndexSpec::Part& part : index.parts) {
      TypedColumn& column = parts.emplace_back(columns_[place_of(part.column)]);
      if (part.prefix != 0) column.index_bytes = part.prefix * column.unit_bytes;
    }
    std::vector<const TypedColumn*> pointers;
    for (const TypedColumn& part : parts) pointers.push_back(&part);
    const std::vector<uint32_t> shares = share_index_bytes(pointers);
    for (size_t i = 0; i < shares.size(); ++i) {
      if (shares[i] >= parts[i].index_bytes) continue;
      index.parts[i].prefix = shares[i] / parts[i].unit_bytes;
      if (index.is_unique() && index.parts[i].prefix < kShortestUniquePrefix) index.kind = IndexKind::Plain;
    }
    return !shares.empty();
  }

  void add(IndexSpec index) {
    if (table_.indexes.size() >= kMostIndexes) return;
    for (const IndexSpec::Part& part : index.parts) {
      const std::optional<Mask>& mask = view_.cells[place_of(part.column)].mask;
      const bool merges_values = mask && mask->kind == Mask::Kind::Value;
      // Two hashes may differ only in what a prefix leaves out or a collation ignores.
      const bool is_hashed = mask && mask->kind == Mask::Kind::Hashed && !is_on_key(index) &&
                             (part.prefix != 0 || !table_.column(part.column)->is_bytewise);
      if (index.is_unique() && (merges_values || is_hashed)) index.kind = IndexKind::Plain;
    }
    if (index.kind != IndexKind::Primary) index.name = free_name(index.name);
    table_.indexes.push_back(std::move(index));
  }

  std::string free_name(const std::string& wanted) const {
    const auto is_unusable = [&](const std::string& name) {
      return is_same_name(name, "PRIMARY") || is_same_name(name, kRowIndex) || name.ends_with(' ') ||
             std::ranges::any_of(name, [](unsigned char byte) { return byte >= 0xf0; }) ||
             std::ranges::any_of(table_.indexes,
                                 [&](const IndexSpec& index) { return is_same_name(index.name, name); });
    };
    std::string name = wanted;
    for (size_t number = table_.indexes.size(); is_unusable(name); ++number) name = fmt::format("index_{}", number);
    return name;
  }

  void add_row_index() {
    IndexSpec index{std::string(kRowIndex), IndexKind::Plain, {}, true};
    for (const TypedColumn& column : columns_) {
      const bool identifies = table_.key.empty() || std::ranges::count(table_.key, column.spec.id) > 0;
      if (!identifies || column.index_bytes == 0 || index.parts.size() == kRowIndexParts) continue;
      const bool is_long = column.unit_bytes != 0 && column.index_bytes / column.unit_bytes > kRowIndexPrefix;
      index.parts.push_back({column.spec.id, is_long ? kRowIndexPrefix : 0});
    }
    if (!index.parts.empty()) table_.indexes.push_back(std::move(index));
  }

  TableSpec& table_;
  const TableView& view_;
  const std::vector<TypedColumn>& columns_;
};

}  // namespace

std::vector<uint32_t> share_index_bytes(const std::vector<const TypedColumn*>& columns) {
  const auto is_unindexable = [](const TypedColumn* column) { return column->index_bytes == 0; };
  if (columns.size() > kMostIndexParts || std::ranges::any_of(columns, is_unindexable)) return {};
  std::vector<size_t> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  // A column that has no prefixes comes first, and always fits.
  std::ranges::stable_sort(
      order, {}, [&](size_t part) { return columns[part]->unit_bytes == 0 ? 0 : columns[part]->index_bytes; });
  std::vector<uint32_t> shares(columns.size());
  uint32_t left = kMostIndexBytes;
  for (size_t done = 0; done < order.size(); ++done) {
    const TypedColumn& column = *columns[order[done]];
    const uint32_t fair = left / static_cast<uint32_t>(order.size() - done);
    left -= shares[order[done]] = column.unit_bytes == 0 ? column.index_bytes : std::min(column.index_bytes, fair);
  }
  return shares;
}

void add_indexes(TableSpec& table, const TableView& view, const std::vector<TypedColumn>& columns,
                 const mysql::NativeTable* native, const Flavour& flavour) {
  IndexPlanner planner(table, view, columns);
  if (native != nullptr) {
    const bool is_same_vendor = flavour.is_mariadb == (view.definition->dialect.kind == SourceKind::MariaDb);
    for (const mysql::NativeIndex& index : native->indexes) planner.add_native(index, is_same_vendor);
  } else {
    for (const Index& index : view.table().indexes) planner.add_neutral(index);
  }
  planner.settle_key();
  planner.settle_auto_increment();
}

}  // namespace fanlog::mysql_sink
