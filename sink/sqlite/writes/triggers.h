#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sink/sql/ddl/ledger.h"
#include "sink/sqlite/writes/capture_triggers.h"

namespace fanlog::sqlite {

// A sink's triggers on its tables, and on the view by which applications mark the end of a transaction. They use
// nothing but SQLite's own functions, so they run in any program's connection. The sink's own has triggers turned off.
class WriteTriggers {
 public:
  struct Duty {
    // If this is empty, the table's changes are captured. Otherwise they fail with this message.
    std::string refusal;
    // A table whose changes are captured gets these too.
    std::vector<TriggerText> further;
  };
  using Duties = std::map<TableId, Duty>;

  WriteTriggers(Database& database, const sql::Ledger& ledger, const Outbox& outbox);

  // Creates and drops triggers until the tables have those for these duties, and for their present unique indexes.
  // Returns the tables whose changes are to be captured and were not until now.
  std::set<TableId> follow(const Duties& duties);

 private:
  struct Trigger {
    std::string name;
    std::string creation;

    bool operator==(const Trigger&) const = default;
  };
  // Each table's triggers from the oldest on, by its folded name.
  using Triggers = std::map<std::string, std::vector<Trigger>>;

  std::string name_of(std::string_view purpose, TableId table) const;
  Triggers read_present();
  std::vector<TriggerText> texts_for(TableId table, const Layout& layout, const Duty& duty);
  void add_boundary(Triggers& wanted);
  void replace(const Triggers& present, const Triggers& wanted);
  void mark_end();

  Database& database_;
  const sql::Ledger& ledger_;
  const Outbox& outbox_;
};

}  // namespace fanlog::sqlite
