#pragma once

#include "scheme/rules/shape.h"
#include "sink/sql/ddl/ledger.h"
#include "sink/sql/ddl/schema_editor.h"
#include "sink/target/target.h"

namespace fanlog::sql {

// Takes one table through its life, and notes each step in the ledger. The caller sees to it that names are free.
//
// Users may alter a table between any two transactions, and the source may change a column's values with no row change.
// So each step looks at what is really there, and asks for a load wherever it cannot be sure of the rows.
class TableBuilder {
 public:
  TableBuilder(SchemaEditor& editor, Ledger& ledger, TableId id);

  // Names the index by which the rows of a table without a key are found, in the table or in its staging table. The
  // target builds it when it first needs it, and this class drops it when it would be in the way.
  static std::string row_index(const Ledger& ledger, TableId id, bool staging);

  void create(const TableView& view);
  void create_view(const std::string& name, const std::string& query);
  // Takes over a table of the view's name. Returns whether its rows must give way to a load.
  bool adopt(const TableView& view, const ShapeContext& context);
  // Follows the view's columns, key and indexes. Returns whether only a load can make the rows right.
  bool follow(const TableView& view, bool loading);
  void rename(const std::string& name);
  // Leaves the table to its users.
  void release();
  void drop();

  // A load gathers its rows in a staging table, so that the old rows stay readable until it is finished.
  void begin_load(const TableView& view);
  void finish_load(const TableView& view);

 private:
  using Indexes = std::map<std::string, std::vector<ColumnId>>;

  std::set<std::string> folded_columns(const std::string& table);
  void drop_row_index();
  void forget_load();
  bool forget_missing_columns();
  void settle_taken_names(Layout& wanted);
  bool lacks_values_of(const Layout& wanted) const;
  void add_columns(const TableView& view, const Layout& wanted, Rows rows);
  void allow_present_nulls(const Layout& table, Layout& wanted);
  Indexes wanted_indexes(const TableView& view, const Layout& wanted);
  void follow_key_and_indexes(const TableView& view, const Layout& wanted, bool must_rebuild, Rows rows);

  SchemaEditor& editor_;
  const Dialect& dialect_;
  Ledger& ledger_;
  TableId id_;
  Built built_;
};

}  // namespace fanlog::sql
