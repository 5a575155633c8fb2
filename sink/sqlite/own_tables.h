#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/sql/ddl/ledger.h"
#include "sink/sqlite/database.h"

namespace fanlog::sqlite {

// One sink's part of the tables _fanlog_version, _fanlog_records and _fanlog_tables: its records and its ledger.
class OwnTables final : public sql::LedgerStore {
 public:
  // Whether the file has the tables. Throws an Error if a later release made them.
  static bool is_installed(Database& database);

  // Creates the tables if need be, so it must be called outside a transaction.
  OwnTables(Database& database, std::string sink);

  std::map<std::string, std::string> records();
  void put_record(const std::string& key, const std::optional<std::string>& value);
  // Returns false, and writes nothing, unless the record is `former`.
  bool replace_record(const std::string& key, const std::optional<std::string>& former, const std::string& value);

  std::vector<Entry> read_entries() override;
  void put_entry(const Entry& entry) override;
  void erase_entry(TableId table) override;
  std::map<std::string, std::string> others_tables() override;

  // Removes this sink's rows, and the tables too if no other sink uses them.
  void uninstall();

 private:
  Database& database_;
  std::string sink_;
  Statement put_record_;
  Statement replace_record_;
};

}  // namespace fanlog::sqlite
