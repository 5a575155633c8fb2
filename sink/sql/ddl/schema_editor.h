#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/sql/ddl/layout.h"

namespace fanlog::sql {

// What a table's rows are, when DDL meets a value that its column's form cannot hold. With current rows that is an
// error. Unproven ones await a load or an audit, so the value may no longer be the source's, and must not be in the
// way.
enum class Rows { Current, Unproven };

// Looks at and changes the tables of one database. It decides nothing: TableBuilder and Reshaper say what to do. Every
// change keeps the columns, indexes and triggers that users added.
class SchemaEditor {
 public:
  virtual ~SchemaEditor() = default;

  virtual const Dialect& dialect() const = 0;
  // Names the database in messages.
  virtual const std::string& place() const = 0;

  // Says what holds each of these names, by the folded name: "table" for a plain table, and else a word for messages.
  // Free names are left out.
  virtual std::map<std::string, std::string> find_objects(const std::vector<std::string>& names) = 0;
  virtual bool has_rows(const std::string& table) = 0;
  // Returns those of `columns` that are NULL in some row.
  virtual std::set<ColumnId> find_nulls(const Layout& table, const std::vector<ColumnId>& columns) = 0;
  virtual std::vector<std::string> column_names(const std::string& table) = 0;
  // Returns the names of the columns that users added to the table.
  virtual std::vector<std::string> added_column_names(const Layout& table) = 0;
  // Whether the table is declared as `create_table` would declare it, but for the columns that users added.
  virtual bool is_declared_as(const Layout& table) = 0;
  // Returns the names of the table's indexes on just these columns that are neither unique nor partial.
  virtual std::vector<std::string> find_indexes(const Layout& table, const std::vector<ColumnId>& columns) = 0;

  virtual void create_table(const Layout& table) = 0;
  virtual void create_index(const std::string& name, const Layout& table, const std::vector<ColumnId>& columns) = 0;
  virtual void create_view(const std::string& name, const std::string& query) = 0;
  // These do nothing if the object is not there.
  virtual void drop_table(const std::string& name) = 0;
  virtual void drop_index(const std::string& name, const std::string& table) = 0;
  virtual void drop_view(const std::string& name) = 0;

  virtual void rename_table(const std::string& from, const std::string& to) = 0;
  virtual void rename_column(const std::string& table, const std::string& from, const std::string& to) = 0;
  // The rows that are there get `value`, or else NULL. Returns the column as it was declared, which may be without its
  // NOT NULL, and with the value as its default.
  virtual StoredColumn add_column(const std::string& table, const StoredColumn& column,
                                  const std::optional<std::string>& value, Rows rows) = 0;

  // Makes the table anew as `wanted`, whose columns it already has under the same names. Values are converted to
  // their new forms. If the rows do not fit the key, the table gets none, and this returns false.
  virtual bool rebuild(const Layout& table, const Layout& wanted, Rows rows) = 0;
  // Gives the table the rows of `staging`, which stores alike, in place of its own, and drops `staging`. The table ends
  // up as `result`, which is `staging` with the table's names and declarations, which the rows must satisfy.
  virtual void take_rows(const Layout& table, const Layout& staging, const Layout& result) = 0;
};

// Gives the table's columns the names that they have in `wanted`, and keeps `table` true. A column whose name another
// is to get steps aside first, so names can be swapped and reused.
void rename_columns(SchemaEditor& editor, Layout& table, const Layout& wanted);

}  // namespace fanlog::sql
