#pragma once

#include <map>
#include <string>
#include <vector>

#include "sink/mysql/ddl/table_spec.h"
#include "sink/sql/ddl/ledger.h"

namespace fanlog::mysql_sink {

// What the sink has built for one table, as it will be once the journal is empty.
struct BuiltTable {
  // A table that is loading is not altered, so this may be older than the source's definition.
  TableSpec live;
  // The table in which a load gathers its rows. Its name is empty if there is none.
  std::string staging_name;
  TableSpec staging;
  // The journal could not bring the rows along, and the engine has yet to hear of that.
  bool needs_load = false;
  // The value that the source's counter gives next, or 0.
  uint64_t next_auto_increment = 0;
  // What the server refused to build, until the next load.
  std::vector<std::string> warnings;

  void forget_load() {
    staging_name.clear();
    staging = {};
  }

  template <typename Self, typename Visit>
  static void members(Self& self, Visit& visit) {
    visit(self.live, self.staging_name, self.staging, self.needs_load, self.next_auto_increment, self.warnings);
  }
};

// The sink's ledger, with the details of its entries decoded. It writes in the open transaction.
class BuiltTables {
 public:
  BuiltTables(sql::LedgerStore& store, const std::string& sink);

  sql::Ledger& ledger() { return ledger_; }
  const std::string& sink() const { return ledger_.sink(); }

  // Views are not among these.
  const std::map<TableId, BuiltTable>& all() const { return tables_; }
  // Throws an Error unless the sink has a table to write this one's rows to.
  const BuiltTable& writable(TableId id) const;
  const std::string& name_of(TableId id) const { return ledger_.tables().at(id).live.name; }

  void put(TableId id, const std::string& name, const BuiltTable& table, bool released);
  // Keeps the name and whether the table is released.
  void put(TableId id, const BuiltTable& table);
  void erase(TableId id);

  // Returns a new name for one of the table's working tables. Those that the ledger does not have are dropped.
  std::string scratch_name(std::string_view purpose, TableId id) const;
  bool is_stray_scratch(const std::string& name) const;

 private:
  sql::Ledger ledger_;
  std::map<TableId, BuiltTable> tables_;
};

}  // namespace fanlog::mysql_sink
