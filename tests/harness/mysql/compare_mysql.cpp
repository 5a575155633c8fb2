#include "tests/harness/mysql/compare_mysql.h"

#include <sqlite3.h>

#include <cstdlib>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/harness/compare/compare_lines.h"
#include "tests/harness/mysql/mysql_session.h"
#include "tests/harness/session.h"

namespace fanlog::test {
namespace {

using Record = MysqlSession::Record;
using Lines = std::vector<std::string>;

// What decides how a value is compared with that of another kind of database.
enum class Meaning : uint8_t { Text, Number, Float, Double, Bytes, Time, Json };

struct SourceColumn {
  std::string name;
  Meaning meaning = Meaning::Text;
  std::string description;
};
using Tables = std::map<std::string, std::vector<SourceColumn>>;

Meaning meaning_of(const std::string& type) {
  const std::string word = ' ' + type + ' ';
  const auto is_in = [&](std::string_view words) { return words.find(word) != std::string_view::npos; };
  if (type == "float") return Meaning::Float;
  if (type == "double") return Meaning::Double;
  if (type == "json") return Meaning::Json;
  if (is_in(" tinyint smallint mediumint int bigint decimal year ")) return Meaning::Number;
  if (is_in(" time datetime timestamp ")) return Meaning::Time;
  const bool is_bytes = is_in(" binary varbinary tinyblob blob mediumblob longblob bit geometry point linestring ") ||
                        is_in(" polygon multipoint multilinestring multipolygon geometrycollection geomcollection ");
  return is_bytes ? Meaning::Bytes : Meaning::Text;
}

Tables tables_of(MysqlSession& session) {
  session.query("SET time_zone = '+00:00'");
  Tables tables;
  for (const Record& table : session.query(R"(SELECT table_name FROM information_schema.tables
      WHERE table_schema = database() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED'))")) {
    if (!table[0]->starts_with("_fanlog")) tables[*table[0]];
  }
  for (const Record& column : session.query(R"(
      SELECT table_name, column_name, data_type,
             concat_ws(' ', column_name, column_type, collation_name, is_nullable, if(column_key = 'PRI', 'key', ''))
      FROM information_schema.columns WHERE table_schema = database() ORDER BY column_name)")) {
    if (!tables.contains(*column[0]) || column[1]->starts_with("_fanlog")) continue;
    tables[*column[0]].push_back({*column[1], meaning_of(*column[2]), *column[3]});
  }
  return tables;
}

Lines names_of(const Tables& tables) {
  Lines names;
  for (const auto& [name, columns] : tables) names.push_back(name);
  return names;
}

// A long value stands as its start, its size and its hash.
std::string shown(const std::optional<std::string>& value) {
  constexpr size_t kLongest = 200;
  if (!value) return "null ";
  if (value->size() <= kLongest) return fmt::format("({}):{} ", value->size(), *value);
  return fmt::format("({}):{}#{:x} ", value->size(), value->substr(0, kLongest), std::hash<std::string>()(*value));
}

// A FLOAT's own text has only six digits, so it is widened first.
std::string selected(const SourceColumn& column) {
  const bool is_widened = column.meaning == Meaning::Float || column.meaning == Meaning::Double;
  return backquoted(column.name) + (is_widened ? " * 1e0" : column.meaning == Meaning::Number ? " + 0" : "");
}

Lines stored_rows(MysqlSession& session, const std::string& table, const std::vector<SourceColumn>& columns) {
  Lines cells;
  for (const SourceColumn& column : columns) cells.push_back("cast(" + selected(column) + " AS binary)");
  Lines rows;
  for (const Record& record : session.query(fmt::format("SELECT {} FROM {}", join(cells, ","), backquoted(table)))) {
    std::string& row = rows.emplace_back();
    for (const auto& value : record) row += shown(value);
  }
  return rows;
}

std::string canonical(Meaning meaning, std::string text) {
  if (meaning == Meaning::Float) return fmt::format("{}", static_cast<float>(std::strtod(text.c_str(), nullptr)));
  if (meaning == Meaning::Double) return fmt::format("{}", std::strtod(text.c_str(), nullptr));
  if (meaning == Meaning::Json) return nlohmann::json::parse(text).dump();
  if (meaning == Meaning::Time && text.ends_with("+00")) text.resize(text.size() - 3);
  if (meaning == Meaning::Time && text.find('.') != std::string::npos) {
    text.resize(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
  }
  return text;
}

Lines canonical_rows(const std::vector<SourceColumn>& columns, std::vector<Record> records) {
  Lines rows;
  for (Record& record : records) {
    std::string& row = rows.emplace_back();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (record[i]) record[i] = canonical(columns[i].meaning, *record[i]);
      row += shown(record[i]);
    }
  }
  return rows;
}

// `hex_format` is the target's SQL for bytes in capital hexadecimal digits.
std::string foreign_difference(const MysqlDatabase& source, const std::string& tables_query,
                               std::string_view hex_format,
                               const std::function<std::vector<Record>(const std::string&)>& ask_target) {
  MysqlSession original(source);
  const Tables tables = tables_of(original);
  if (tables.empty()) throw Error("the source has no table to compare");
  Lines copied;
  for (const Record& table : ask_target(tables_query)) copied.push_back(*table[0]);
  std::string found = line_difference("tables", names_of(tables), copied);
  if (!found.empty()) return found;
  for (const auto& [table, columns] : tables) {
    Lines ours;
    Lines theirs;
    for (const SourceColumn& column : columns) {
      const bool is_bytes = column.meaning == Meaning::Bytes;
      const std::string name = quote_name(column.name);
      ours.push_back(is_bytes ? "hex(cast(" + selected(column) + " AS binary))" : selected(column));
      theirs.push_back(is_bytes ? fmt::format(fmt::runtime(hex_format), name) : name);
    }
    found += line_difference(
        "rows of " + table,
        canonical_rows(columns, original.query(fmt::format("SELECT {} FROM {}", join(ours, ","), backquoted(table)))),
        canonical_rows(columns, ask_target(fmt::format("SELECT {} FROM {}", join(theirs, ","), quote_name(table)))));
  }
  return found;
}

}  // namespace

std::string difference(const MysqlDatabase& source, const MysqlDatabase& target, bool rows_only) {
  MysqlSession original(source);
  MysqlSession copy(target);
  const Tables ours = tables_of(original);
  const Tables theirs = tables_of(copy);
  if (ours.empty()) throw Error("the source has no table to compare");
  std::string found = line_difference("tables", names_of(ours), names_of(theirs));
  if (!found.empty()) return found;
  const auto described = [&](const std::vector<SourceColumn>& columns) {
    Lines lines;
    for (const SourceColumn& column : columns) lines.push_back(rows_only ? column.name : column.description);
    return lines;
  };
  for (const auto& [table, columns] : ours) {
    const std::string unlike = line_difference("columns of " + table, described(columns), described(theirs.at(table)));
    found += !unlike.empty() ? unlike
                             : line_difference("rows of " + table, stored_rows(original, table, columns),
                                               stored_rows(copy, table, columns));
  }
  return found;
}

std::string difference(const MysqlDatabase& source, const Database& target) {
  Session copy(target);
  copy.query(kSameOutput);
  copy.query("SET search_path = public");
  return foreign_difference(source, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
                            "upper(encode({}, 'hex'))", [&](const std::string& sql) { return copy.query(sql); });
}

std::string difference(const MysqlDatabase& source, const SqliteFile& target) {
  const auto ask = [&](const std::string& sql) {
    std::vector<Record> records;
    target.for_each_row(sql, [&](sqlite3_stmt* row) {
      Record& record = records.emplace_back(sqlite3_column_count(row));
      for (int i = 0; i < sqlite3_column_count(row); ++i) {
        const int storage = sqlite3_column_type(row, i);
        if (storage == SQLITE_NULL) continue;
        record[i] = storage == SQLITE_FLOAT ? fmt::format("{}", sqlite3_column_double(row, i)) : bytes_of(row, i);
      }
    });
    return records;
  };
  return foreign_difference(
      source,
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '_fanlog_*' AND name NOT GLOB 'sqlite_*'",
      "iif({0} IS NULL, NULL, hex({0}))", ask);
}

}  // namespace fanlog::test
