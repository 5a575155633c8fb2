#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "origin/mysql/values/charsets.h"
#include "origin/mysql/values/format.h"
#include "scheme/change.h"
#include "scheme/definition.h"
#include "support/mysql/connection.h"

namespace fanlog::mysql_source {

// Sets a session up for reading tables: it writes nothing, takes snapshots, and waits a second at most for a lock.
void prepare_to_select(mysql::Connection& connection);

// The table's name in SQL.
std::string sql_name(const Table& table);

// What the server's catalog says of a table. The figures are its estimates.
struct TableFacts {
  // Other engines than InnoDB show each change at once, whatever snapshot is open.
  bool has_snapshots = true;
  uint64_t rows = 0;
  uint64_t bytes = 0;
};

// A table that is missing or hidden gives the defaults, and its read then fails with the reason.
TableFacts read_table_facts(mysql::Connection& connection, const Table& table);

// The sent columns of a table as a SELECT lists them, and the way from its rows to cells.
class Selection {
 public:
  // `definition` and `charsets` must outlive it.
  Selection(const Definition& definition, Charsets& charsets);

  // Leaves out a column, whose cells are then NULL.
  void leave_out(size_t cell) { columns_[cell].expression = "null"; }
  size_t size() const { return columns_.size(); }
  std::string list() const;
  // The cells last as long as `row` does, and until the next call.
  const std::vector<Cell>& cells_of(mysql::RowCells row);

 private:
  struct Selected {
    const Column* column = nullptr;
    std::string expression;
    Form form = Form::Bytes;
    Charset* charset = nullptr;
    std::string buffer;
  };

  std::vector<Selected> columns_;
  std::vector<Cell> cells_;
};

}  // namespace fanlog::mysql_source
