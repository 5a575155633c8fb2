#pragma once

#include <map>
#include <optional>
#include <string>

#include "sink/mysql/session.h"
#include "sink/sql/conflicts/conflict_log.h"
#include "sink/sql/ddl/ledger.h"

namespace fanlog::mysql_sink {

// One sink's rows in the tables _fanlog_*, which all sinks of a database share.
class OwnTables final : public sql::LedgerStore {
 public:
  // It changes nothing. All calls but `install` and the last two need the tables to be there.
  OwnTables(Session& session, const std::string& sink);

  // Keeps other instances of the sink out until the session ends, or throws Unavailable. The server holds the lock for
  // as long as a statement of a killed sink still runs.
  void lock();
  // Creates the tables if need be, and notes that the sink uses them.
  void install();
  // Removes the sink's rows, and the tables if no other sink uses them.
  void uninstall();

  std::map<std::string, std::string> records();
  void put_record(const std::string& key, const std::optional<std::string>& value);
  // Returns false, and changes nothing, unless the record is `former`.
  bool replace_record(const std::string& key, const std::optional<std::string>& former, const std::string& value);

  std::vector<Entry> read_entries() override;
  void put_entry(const Entry& entry) override;
  void erase_entry(TableId table) override;
  std::map<std::string, std::string> others_tables() override;

  // Throws an Error if a later release made the tables.
  bool is_installed();
  bool knows_sink();

 private:
  Session& session_;
  // This is quoted.
  std::string sink_;
};

class ConflictTables final : public sql::ConflictStore {
 public:
  // The tables are made with the sink's others, as DDL would commit the transaction that meets the first conflict.
  ConflictTables(Session& session, bool exist) : session_(session), exist_(exist) {}

  std::string table() const override { return "_fanlog_conflict"; }
  bool exists() override { return exist_; }
  void create() override {}
  uint64_t run(const std::string& sql) override { return session_.run(sql).affected; }
  std::vector<std::vector<std::string>> query(const std::string& sql) override;

  std::string literal(std::string_view text) const override { return quote_text(text); }
  std::string_view overwrite_clause() const override { return "on duplicate key update"; }
  // Escapes may double a row, and it may share its statement with others.
  uint64_t largest_row_bytes() const override { return session_.connection().max_statement_bytes() / 3; }

 private:
  Session& session_;
  bool exist_;
};

}  // namespace fanlog::mysql_sink
