#pragma once

#include "tests/simulation/base/dice.h"
#include "tests/simulation/base/trace.h"
#include "tests/simulation/engines/source_database.h"

namespace fanlog::test {

// The name that a table is created with. Rules go on holding for it under later ones.
TableName first_name_of(TableId table);

// A table with the four first columns and no key.
Table usual_table(TableId id);
// Adds a column after `last_column`, drops one that was added, or renames a column or the table.
void alter_columns(Table& table, ColumnId& last_column, Dice& dice);

// Writes to the source at random: several transactions at once, some large, some rolled back, and some with DDL.
class Application {
 public:
  // It never makes more tables than this, and their ids count from 1.
  static constexpr TableId kLastTable = 5;

  // Creates and fills the first tables. If it `writes_in_bulk`, some tables and transactions have hundreds of rows.
  Application(SourceDatabase& source, Dice& dice, Trace& trace, bool writes_in_bulk);

  void step();
  // Ends the open transactions.
  void commit_all();
  void abort_all();

 private:
  std::vector<SourceTransaction*> open_transactions() const;
  SourceTables own_tables(const SourceTransaction& transaction) const;
  void go_on_with(SourceTransaction& transaction);
  void commit(SourceTransaction& transaction);
  void change_rows(SourceTransaction& transaction, unsigned count);
  Write choose_change(const SourceTable& table);
  Values new_row(const Table& table, uint32_t id);
  uint32_t new_value(const Table& table, ColumnId column);
  // Nothing if the chosen id is taken.
  std::optional<uint32_t> free_id(const SourceTable& table);
  void create_table(SourceTransaction& transaction);
  void alter_table(SourceTransaction& transaction);

  SourceDatabase& source_;
  Dice& dice_;
  Trace& trace_;
  const bool writes_in_bulk_;
  // A step has a write, and a transaction DDL or a commit that stays hidden, once in so many.
  const unsigned write_rarity_;
  const unsigned ddl_rarity_;
  const unsigned hiding_rarity_;
  const unsigned large_rarity_;
  // The fewer there are, the more often a key is used again.
  const uint32_t key_count_;
  TableId last_table_ = 0;
  std::map<TableId, ColumnId> last_columns_;
  uint32_t last_number_ = 0;
  unsigned bulk_writes_left_ = 2;
};

}  // namespace fanlog::test
