#include "sink/mysql/own_tables.h"

#include <array>

#include "scheme/value.h"
#include "sink/mysql/ddl/declaration.h"
#include "sink/sql/format_check.h"
#include "support/bytes.h"
#include "support/crypto.h"

namespace fanlog::mysql_sink {
namespace {

struct OwnTable {
  std::string_view name;
  std::string_view columns;
};

// The version comes last, so that it vouches for the others.
constexpr std::array<OwnTable, 6> kOwnTables{{
    {"_fanlog_records", "sink varbinary(255), name varbinary(2048), value longblob not null, primary key (sink, name)"},
    {"_fanlog_tables",
     "sink varbinary(255), id bigint unsigned, name varbinary(255) not null, released bool not null, "
     "description longblob not null, primary key (sink, id)"},
    {"_fanlog_journal",
     "sink varbinary(255), number bigint unsigned, table_id bigint unsigned not null, is_vital bool not null, "
     "step longblob not null, primary key (sink, number)"},
    {"_fanlog_conflict",
     "sink varchar(255), number bigint unsigned, at varchar(32) not null, table_name text not null, "
     "reason varchar(32) not null, `key` longtext not null, lost longtext not null, replacement longtext, "
     "bytes bigint unsigned not null, primary key (sink, number)"},
    {"_fanlog_conflict_count",
     "sink varchar(255) primary key, recorded bigint unsigned not null, dropped_for_size bigint unsigned not null, "
     "dropped_for_age bigint unsigned not null"},
    {"_fanlog_version", "format int primary key"},
}};

constexpr size_t kLockHashBytes = 16;

}  // namespace

OwnTables::OwnTables(Session& session, const std::string& sink) : session_(session), sink_(quote_text(sink)) {}

// A lock's name holds for the whole server, and has 64 characters at most.
void OwnTables::lock() {
  const std::string& database = session_.connection().url().database;
  const Hash hash = hash_of(dialect(session_.ignores_case_of_tables()).fold(database) + sink_);
  const mysql::Result lock = session_.run(fmt::format("select get_lock('fanlog_{0}', 1), is_used_lock('fanlog_{0}')",
                                                      to_hex({hash.data(), kLockHashBytes})));
  if (lock.text() == "1") return;
  throw Unavailable(Remedy("Stop the other instance. If there is none, its last statement has yet to end"),
                    "another instance of this sink is using {}, as connection {}", session_.place(), lock.text(0, 1));
}

bool OwnTables::is_installed() try {
  const mysql::Result version = session_.run("select max(format) from _fanlog_version");
  if (version.is_null(0, 0)) return false;
  sql::require_known_format("Fanlog's tables in " + session_.place(), version.integer());
  return true;
} catch (const mysql::SqlError& error) {
  if (error.number() != mysql::code::kNoSuchTable) throw;
  return false;
}

bool OwnTables::knows_sink() {
  return is_installed() && session_.run("select 1 from _fanlog_tables where id = 0 and sink = " + sink_).rows() > 0;
}

void OwnTables::install() {
  if (!is_installed()) {
    for (const OwnTable& table : kOwnTables) {
      session_.run(
          fmt::format("create table if not exists {} ({}) engine=InnoDB row_format=dynamic collate=utf8mb4_bin",
                      table.name, table.columns));
    }
    session_.run(fmt::format("insert ignore into _fanlog_version values ({})", kTargetFormat));
  }
  // The row of id 0, which no table has, says that the sink uses the database.
  if (!knows_sink()) session_.run(fmt::format("insert into _fanlog_tables values ({}, 0, '', 1, '')", sink_));
}

void OwnTables::uninstall() {
  session_.run(fmt::format(
      "begin; delete from _fanlog_records where sink = {0}; delete from _fanlog_tables where sink = {0}; commit",
      sink_));
  if (session_.run("select 1 from _fanlog_tables limit 1").rows() > 0) return;
  for (auto table = kOwnTables.rbegin(); table != kOwnTables.rend(); ++table) {
    session_.run(fmt::format("drop table if exists {}", table->name));
  }
}

std::map<std::string, std::string> OwnTables::records() {
  std::map<std::string, std::string> records;
  const mysql::Result found = session_.run("select name, value from _fanlog_records where sink = " + sink_);
  for (int row = 0; row < found.rows(); ++row) records[found.string(row, 0)] = found.text(row, 1);
  return records;
}

void OwnTables::put_record(const std::string& key, const std::optional<std::string>& value) {
  session_.run(value
                   ? fmt::format("replace into _fanlog_records values ({}, {}, {})", sink_, hex_literal(key),
                                 hex_literal(*value))
                   : fmt::format("delete from _fanlog_records where sink = {} and name = {}", sink_, hex_literal(key)));
}

bool OwnTables::replace_record(const std::string& key, const std::optional<std::string>& former,
                               const std::string& value) {
  const std::string sql =
      former ? fmt::format("update _fanlog_records set value = {} where sink = {} and name = {} and value = {}",
                           hex_literal(value), sink_, hex_literal(key), hex_literal(*former))
             : fmt::format("insert ignore into _fanlog_records values ({}, {}, {})", sink_, hex_literal(key),
                           hex_literal(value));
  return session_.run(sql).affected == 1;
}

std::vector<OwnTables::Entry> OwnTables::read_entries() {
  std::vector<Entry> entries;
  const mysql::Result found =
      session_.run("select id, name, released, description from _fanlog_tables where id <> 0 and sink = " + sink_);
  entries.reserve(static_cast<size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) {
    entries.push_back({TableId(value::parse_number<uint64_t>(found.text(row, 0)).value_or(0)), found.string(row, 1),
                       found.boolean(row, 2), found.string(row, 3)});
  }
  return entries;
}

void OwnTables::put_entry(const Entry& entry) {
  session_.run(fmt::format("replace into _fanlog_tables values ({}, {}, {}, {}, {})", sink_, entry.table,
                           hex_literal(entry.name), entry.released, hex_literal(entry.description)));
}

void OwnTables::erase_entry(TableId table) {
  session_.run(fmt::format("delete from _fanlog_tables where sink = {} and id = {}", sink_, table));
}

std::map<std::string, std::string> OwnTables::others_tables() {
  std::map<std::string, std::string> owners;
  const mysql::Result found =
      session_.run("select name, sink from _fanlog_tables where not released and sink <> " + sink_);
  for (int row = 0; row < found.rows(); ++row) {
    owners[dialect(session_.ignores_case_of_tables()).fold(found.text(row, 0))] = found.text(row, 1);
  }
  return owners;
}

std::vector<std::vector<std::string>> ConflictTables::query(const std::string& sql) {
  const mysql::Result found = session_.run(sql);
  std::vector<std::vector<std::string>> rows(static_cast<size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) {
    for (int column = 0; column < found.columns(); ++column)
      rows[static_cast<size_t>(row)].push_back(found.string(row, column));
  }
  return rows;
}

}  // namespace fanlog::mysql_sink
