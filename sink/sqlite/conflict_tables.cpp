#include "sink/sqlite/conflict_tables.h"

namespace fanlog::sqlite {

bool ConflictTables::exists() {
  return database_.integer(
             "SELECT count(*) FROM sqlite_schema WHERE name IN ('_fanlog_conflict', '_fanlog_conflict_count')") == 2;
}

void ConflictTables::create() {
  database_.execute(R"(
    CREATE TABLE IF NOT EXISTS _fanlog_conflict (
      sink TEXT, number INTEGER, at TEXT NOT NULL, table_name TEXT NOT NULL, reason TEXT NOT NULL, key TEXT NOT NULL,
      lost TEXT NOT NULL, replacement TEXT, bytes INTEGER NOT NULL, PRIMARY KEY (sink, number));
    CREATE TABLE IF NOT EXISTS _fanlog_conflict_count (
      sink TEXT PRIMARY KEY, recorded INTEGER NOT NULL, dropped_for_size INTEGER NOT NULL,
      dropped_for_age INTEGER NOT NULL))");
}

uint64_t ConflictTables::run(const std::string& sql) { return static_cast<uint64_t>(Statement(database_, sql).run()); }

std::vector<std::vector<std::string>> ConflictTables::query(const std::string& sql) {
  std::vector<std::vector<std::string>> rows;
  for (Statement found(database_, sql); found.next();) {
    std::vector<std::string>& row = rows.emplace_back();
    for (int column = 0; column < found.columns(); ++column) row.push_back(found.text(column));
  }
  return rows;
}

}  // namespace fanlog::sqlite
