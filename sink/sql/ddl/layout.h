#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheme/rules/shape.h"
#include "sink/sql/ddl/dialect.h"

namespace fanlog::sql {

// A column of the source as the target stores it.
struct StoredColumn {
  ColumnId id = 0;
  std::string name;
  ValueKind kind = ValueKind::Other;
  std::string text_form;
  ColumnForm form = ColumnForm::Exact;
  // These are set only where the form needs them: the limits of a Decimal, and the kind of an array's elements.
  uint16_t precision = 0;
  std::optional<int16_t> scale;
  ValueKind element = ValueKind::Other;
  bool not_null = false;
  // The column's default in the target's SQL, or the whole clause that makes it a generated column.
  std::string expression;

  bool operator==(const StoredColumn&) const = default;
};

// A table of the target, without what users added to it.
struct Layout {
  std::string name;
  std::vector<StoredColumn> columns;
  // The primary key. It is empty if the table has none.
  std::vector<ColumnId> key;
  // The columns that the target computes. Rows have no cell for them, and the functions below do not know them.
  std::vector<StoredColumn> generated;

  // Returns null if there is no such column.
  const StoredColumn* column(ColumnId id) const;
  // Returns the columns' names, quoted and with commas between.
  std::string names(const std::vector<ColumnId>& ids) const;
  std::vector<ColumnId> ids() const;

  bool operator==(const Layout&) const = default;
};

// All tables share one namespace, so a table outside the source's default schema is called "schema_table".
std::string table_name(const TableView& view);

StoredColumn stored_column(const Dialect& dialect, const TableView::Kept& kept);

// The layout that a view calls for. Its columns are in the order of the view's cells. A column whose name the database
// reserves, or cannot tell from an earlier column's, gets its id as a suffix.
Layout layout_of(const Dialect& dialect, const TableView& view);

// The same with its NOT NULL, defaults and generated columns, which only DDL needs.
Layout declared_layout(const Dialect& dialect, const TableView& view);

// Whether both turn the source's text into the same stored values.
bool has_same_form(const StoredColumn& one, const StoredColumn& other);

// Whether both have the same columns with the same declared types and forms, whatever their names and order.
bool store_alike(const Dialect& dialect, const Layout& one, const Layout& other);
// Whether they also have the same NOT NULL, defaults and generated columns.
bool declare_alike(const Dialect& dialect, const Layout& one, const Layout& other);

// Whether values that were stored as `before` are wrong for `after`, and no conversion can mend them.
bool outdates_rows(const Layout& before, const Layout& after);

// Returns the `stored` table with its columns in the order of the view's cells, ready for writing rows. Throws an Error
// if its columns or key are not the view's.
Layout arranged_for(const Dialect& dialect, const TableView& view, const Layout& stored);

}  // namespace fanlog::sql
