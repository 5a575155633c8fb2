#pragma once

#include "scheme/rules/shape.h"
#include "sink/sqlite/database.h"
#include "sink/sqlite/ledger.h"
#include "sink/target/target.h"

namespace fanlog::sqlite {

// Takes one table through its life, and notes each step in the ledger. The table's name is the caller's concern.
class TableBuilder {
 public:
  TableBuilder(Database& database, Ledger& ledger, TableId id);

  // The index by which the rows of a table without a key are found, in the table or in its load.
  static std::string row_index(const Ledger& ledger, TableId id, bool staging);

  void create(const TableView& view);
  // Takes over a table of the view's name. Returns whether its rows must give way to a load.
  bool adopt(const TableView& view, const ShapeContext& context);
  // Follows the view's columns, key and indexes. Returns whether only a load can make the rows right.
  bool follow(const TableView& view, bool loading);
  // Leaves the table to its users.
  void release();
  void drop();

  void begin_load(const TableView& view);
  void finish_load();

 private:
  void forget_load();
  bool forget_missing_columns();
  void refuse_taken_names(const Layout& wanted);
  bool add_columns(const TableView& view, const Layout& wanted);
  std::map<std::string, std::vector<ColumnId>> wanted_indexes(const TableView& view, const Layout& wanted) const;
  void follow_key_and_indexes(const TableView& view, const Layout& wanted, bool must_rebuild);

  Database& database_;
  Ledger& ledger_;
  TableId id_;
  Built built_;
};

}  // namespace fanlog::sqlite
