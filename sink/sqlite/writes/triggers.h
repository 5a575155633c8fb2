#pragma once

#include <map>
#include <string>

#include "sink/sql/ddl/ledger.h"
#include "sink/sqlite/writes/outbox.h"

namespace fanlog::sqlite {

// A sink's triggers on its tables, and on the view by which applications mark the end of a transaction. They use
// nothing but SQLite's own functions, so they run in any program's connection. The sink's own has triggers turned off.
class WriteTriggers {
 public:
  struct Duty {
    // If this is empty, the table's changes are captured. Otherwise they fail with this message.
    std::string refusal;
  };
  using Duties = std::map<TableId, Duty>;

  WriteTriggers(Database& database, const sql::Ledger& ledger, const Outbox& outbox);

  // Creates and drops triggers until the tables have those for these duties, and for their present unique indexes.
  void follow(const Duties& duties);

 private:
  // Each trigger's statement, by its name.
  using Statements = std::map<std::string, std::string>;

  std::string name_of(std::string_view event, TableId table) const;
  void add_capture(TableId table, const Layout& layout, Statements& wanted);
  void add_refusal(TableId table, const Layout& layout, const std::string& message, Statements& wanted) const;
  void add_boundary(Statements& wanted) const;

  Database& database_;
  const sql::Ledger& ledger_;
  const Outbox& outbox_;
};

}  // namespace fanlog::sqlite
