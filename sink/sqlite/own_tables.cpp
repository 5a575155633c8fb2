#include "sink/sqlite/own_tables.h"

#include <utility>

#include "sink/sql/format_check.h"
#include "sink/sqlite/dialect.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

constexpr const char* kCreateTables = R"(
  CREATE TABLE _fanlog_version (format INTEGER NOT NULL);
  CREATE TABLE _fanlog_records (sink TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (sink, key));
  CREATE TABLE _fanlog_tables (sink TEXT, id INTEGER, name TEXT NOT NULL, released INTEGER NOT NULL,
                               description BLOB NOT NULL, PRIMARY KEY (sink, id));
)";

}  // namespace

bool OwnTables::is_installed(Database& database) {
  if (database.integer("SELECT 1 FROM sqlite_schema WHERE name = '_fanlog_version'") == 0) return false;
  sql::require_known_format("Fanlog's tables in " + database.path(),
                            database.integer("SELECT format FROM _fanlog_version"), sql::kFormatWithForms);
  return true;
}

OwnTables::OwnTables(Database& database, std::string sink) : database_(database), sink_(std::move(sink)) {
  if (!is_installed(database_)) {
    database_.begin();
    if (!is_installed(database_)) {
      database_.execute(fmt::format("{} INSERT INTO _fanlog_version VALUES ({})", kCreateTables, kTargetFormat));
    }
    database_.execute("COMMIT");
  }
  // The row of id 0, which no table has, says that the sink uses the file.
  if (database_.integer("SELECT 1 FROM _fanlog_tables WHERE id = 0 AND sink = " + quote_text(sink_)) == 0) {
    database_.execute(fmt::format("INSERT INTO _fanlog_tables VALUES ({}, 0, '', 1, x'')", quote_text(sink_)));
  }
  put_record_ = Statement(database_,
                          "INSERT INTO _fanlog_records VALUES (?1, ?2, ?3) "
                          "ON CONFLICT (sink, key) DO UPDATE SET value = ?3");
  replace_record_ =
      Statement(database_, "UPDATE _fanlog_records SET value = ?3 WHERE sink = ?1 AND key = ?2 AND value = ?4");
}

std::map<std::string, std::string> OwnTables::records() {
  std::map<std::string, std::string> result;
  Statement query(database_, "SELECT key, value FROM _fanlog_records WHERE sink = ?");
  for (query.bind_text(1, sink_); query.next();) result[query.text(0)] = query.blob(1);
  return result;
}

void OwnTables::put_record(const std::string& key, const std::optional<std::string>& value) {
  if (value) {
    put_record_.bind_text(1, sink_).bind_text(2, key).bind_blob(3, *value).run();
  } else {
    Statement(database_, "DELETE FROM _fanlog_records WHERE sink = ? AND key = ?")
        .bind_text(1, sink_)
        .bind_text(2, key)
        .run();
  }
}

bool OwnTables::replace_record(const std::string& key, const std::optional<std::string>& former,
                               const std::string& value) {
  const auto writes = [&](Statement& statement) {
    return statement.bind_text(1, sink_).bind_text(2, key).bind_blob(3, value).run() == 1;
  };
  if (former) return writes(replace_record_.bind_blob(4, *former));
  Statement insert(database_, "INSERT INTO _fanlog_records VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING");
  return writes(insert);
}

std::vector<OwnTables::Entry> OwnTables::read_entries() {
  std::vector<Entry> entries;
  Statement query(database_, "SELECT id, name, released, description FROM _fanlog_tables WHERE sink = ? AND id <> 0");
  for (query.bind_text(1, sink_); query.next();) {
    entries.push_back({static_cast<TableId>(query.integer(0)), query.text(1), query.integer(2) != 0, query.blob(3)});
  }
  return entries;
}

void OwnTables::put_entry(const Entry& entry) {
  if (entry.has_forms) {
    database_.execute(fmt::format("UPDATE _fanlog_version SET format = {0} WHERE format < {0}", sql::kFormatWithForms));
  }
  Statement(database_, "REPLACE INTO _fanlog_tables VALUES (?, ?, ?, ?, ?)")
      .bind_text(1, sink_)
      .bind_integer(2, static_cast<int64_t>(entry.table))
      .bind_text(3, entry.name)
      .bind_integer(4, entry.released ? 1 : 0)
      .bind_blob(5, entry.description)
      .run();
}

void OwnTables::erase_entry(TableId table) {
  Statement(database_, "DELETE FROM _fanlog_tables WHERE sink = ? AND id = ?")
      .bind_text(1, sink_)
      .bind_integer(2, static_cast<int64_t>(table))
      .run();
}

std::map<std::string, std::string> OwnTables::others_tables() {
  std::map<std::string, std::string> owners;
  // Unlike `<>`, the two ranges use the key, and so pass over this sink's own rows.
  Statement query(database_, "SELECT name, sink FROM _fanlog_tables WHERE (sink < ?1 OR sink > ?1) AND NOT released");
  for (query.bind_text(1, sink_); query.next();) owners[dialect().fold(query.text(0))] = query.text(1);
  return owners;
}

void OwnTables::uninstall() {
  database_.execute(fmt::format(
      "DELETE FROM _fanlog_records WHERE sink = {0}; DELETE FROM _fanlog_tables WHERE sink = {0}", quote_text(sink_)));
  if (database_.integer("SELECT 1 FROM _fanlog_tables") != 0) return;
  database_.execute(
      "DROP TABLE _fanlog_records; DROP TABLE _fanlog_tables; DROP TABLE _fanlog_version;"
      "DROP TABLE IF EXISTS _fanlog_conflict; DROP TABLE IF EXISTS _fanlog_conflict_count");
}

}  // namespace fanlog::sqlite
