#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "scheme/rules/shape.h"

namespace fanlog::sqlite {

constexpr std::string_view kOwnPrefix = "_fanlog_";
// The one column of a table that has none at the source.
constexpr std::string_view kPlaceholder = "_fanlog_row";

// A column of the source as it is stored.
struct StoredColumn {
  ColumnId id = 0;
  std::string name;
  ValueKind kind = ValueKind::Other;
  std::string text_form;

  bool operator==(const StoredColumn&) const = default;
};

// A table in SQLite, without what users added to it.
struct Layout {
  std::string name;
  std::vector<StoredColumn> columns;
  // The primary key, if any.
  std::vector<ColumnId> key;

  // Null if there is none.
  const StoredColumn* column(ColumnId id) const;
  // Quoted, with commas between.
  std::string names(const std::vector<ColumnId>& ids) const;
  std::vector<ColumnId> ids() const;
  // Whether both have the same columns, whatever their names and order, with the same declared types.
  bool stores_like(const Layout& other) const;

  bool operator==(const Layout&) const = default;
};

// The layout that a view calls for. Its columns are in the order of the view's cells.
Layout layout_of(const TableView& view);

// As in CREATE TABLE.
std::string definition_of(const StoredColumn& column);

std::string table_name(const TableName& name);

// SQLite takes names as equal if this makes them so.
std::string folded(std::string_view name);

}  // namespace fanlog::sqlite
