#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheme/rules/rules.h"
#include "tests/simulation/base/dice.h"
#include "tests/simulation/base/trace.h"
#include "tests/simulation/engines/source_database.h"
#include "tests/simulation/engines/target_database.h"
#include "tests/simulation/engines/writes/books.h"

namespace fanlog::test {

// The applications that write the tables of tables.h, on the source and on each copy.
class Shops {
 public:
  // Creates the tables.
  Shops(SourceDatabase& source, Books& books, const Clock& clock, Dice& dice, Trace& trace);

  // Adds what makes a sink writable.
  void add_rules(Rules& rules);
  void add_copy(const std::string& name, TargetDatabase& database);
  // Lets each application write, or not.
  void step();

 private:
  struct Copy {
    TargetDatabase& database;
    // It commits in one of so many steps, and forgets the boundary after one of so many transactions.
    unsigned rarity = 0;
    unsigned unmarked_rarity = 0;
  };

  struct RowChange {
    TableId table = 0;
    std::optional<Values> before;
    std::optional<Values> after;
  };

  // What a writer sees of a table.
  struct Seen {
    Rows rows;
    std::vector<ColumnId> columns;
    bool has_unique_amounts = false;
  };
  using SeenTables = std::map<TableId, Seen>;

  // Plans a transaction on these tables, and changes them accordingly. It is empty if none can be made.
  std::vector<RowChange> plan(SeenTables& tables, uint32_t token);
  std::optional<RowChange> plan_item(const Seen& items, uint32_t token);
  void write_on_source();
  void alter_source();
  void write_on(const std::string& name, Copy& copy);
  static bool is_blocked(const SinkTransaction& sink, const std::vector<RowChange>& changes);
  static void carry_out(const std::vector<RowChange>& changes, uint32_t token, TargetContents& contents);

  SourceDatabase& source_;
  Books& books_;
  const Clock& clock_;
  Dice& dice_;
  Trace& trace_;
  const unsigned source_rarity_;
  const unsigned ddl_rarity_;
  std::map<std::string, Copy> copies_;
  std::map<TableId, ColumnId> last_columns_;
  uint32_t last_token_ = 0;
};

}  // namespace fanlog::test
