#pragma once

#include <string>
#include <string_view>

#include "scheme/rules/shape.h"

// The tables of a target that is of another kind than its source. Such a target keeps tables, primary keys and plain
// indexes, and a view for each partitioned table. It gives this folder a Dialect, a SchemaEditor and a LedgerStore.
namespace fanlog::sql {

// The names of all of Fanlog's own tables, columns and indexes begin with this.
constexpr std::string_view kOwnPrefix = "_fanlog_";

struct Layout;
struct StoredColumn;

// How a kind of database names and declares things. It has no state, so any thread may ask it. Names are quoted as
// standard SQL does, in double quotes.
class Dialect {
 public:
  virtual ~Dialect() = default;

  // Messages call the product by the first, such as "SQLite", and one of its databases by the second, such as "file".
  virtual std::string_view product() const = 0;
  virtual std::string_view database_noun() const = 0;

  // The database takes two names as equal if this makes them so.
  virtual std::string fold(std::string_view name) const = 0;
  virtual std::string fold_column(std::string_view name) const { return fold(name); }
  // These say whether the database needs a folded name for itself.
  virtual bool reserves_table_name(std::string_view folded) const = 0;
  virtual bool reserves_column_name(std::string_view folded) const = 0;

  // The type with which a column is declared. A table is rebuilt when this changes for one of its columns.
  virtual std::string column_type(const StoredColumn& column) const = 0;
  // The form that a column gets if the rules ask for `chosen`. Of two forms that would store it alike, it is the
  // plainer.
  virtual ColumnForm column_form(const Column& column, ColumnForm chosen) const = 0;
  // Gives a view's layout the NOT NULL, defaults and generated columns that the database is to have.
  virtual void add_declarations(const TableView& view, Layout& layout) const = 0;
  // How many queries a UNION may join.
  virtual size_t most_union_terms() const = 0;
};

}  // namespace fanlog::sql
