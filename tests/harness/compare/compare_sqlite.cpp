#include <sqlite3.h>

#include <algorithm>
#include <cstdlib>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/harness/compare/compare.h"
#include "tests/harness/compare/compare_lines.h"
#include "tests/harness/session.h"

namespace fanlog::test {
namespace {

// Each table's name in PostgreSQL and in SQLite.
constexpr const char* kSourceTables = R"(
  SELECT c.oid::regclass, CASE nspname WHEN 'public' THEN relname::text ELSE nspname || '_' || relname END
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind = 'r' AND relpersistence = 'p' AND nspname !~ '^(pg_|information_schema$|fanlog$)')";

constexpr const char* kTargetTables =
    "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '_fanlog_*' AND name NOT GLOB 'sqlite_*'";

struct Column {
  std::string name;
  std::string number;
  // Beneath any domains.
  std::string type;
};

std::vector<Column> columns_of(Session& source, const std::string& table) {
  const std::string query = fmt::format(R"(
    WITH RECURSIVE typed (number, name, type) AS (
      SELECT attnum, attname, atttypid FROM pg_attribute
      WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
      UNION ALL
      SELECT number, name, typbasetype FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd')
    SELECT name, number, type::regtype FROM typed JOIN pg_type ON oid = type WHERE typtype <> 'd' ORDER BY number)",
                                        quote_text(table));
  std::vector<Column> columns;
  for (const Session::Record& record : source.query(query)) columns.push_back({*record[0], *record[1], *record[2]});
  return columns;
}

// SQLite ignores the case of names, and keeps `_rowid_` for itself.
std::string stored_name(const Column& column, const std::vector<std::string>& earlier) {
  std::string name = column.name;
  const auto clashes = [&](const std::string& other) { return sqlite3_stricmp(name.c_str(), other.c_str()) == 0; };
  while (clashes("_rowid_") || std::any_of(earlier.begin(), earlier.end(), clashes)) name += "_" + column.number;
  return name;
}

// A long value stands as its start, its size and its hash.
std::string cell(std::string_view storage_class, std::string_view value) {
  constexpr size_t kLongest = 200;
  if (value.size() <= kLongest) return fmt::format("{}({}):{} ", storage_class, value.size(), value);
  return fmt::format("{}({}):{}#{:x} ", storage_class, value.size(), value.substr(0, kLongest),
                     std::hash<std::string_view>()(value));
}

std::string real_cell(double value) { return fmt::format("real:{} ", value); }

std::string from_hex(std::string_view digits) {
  const auto nibble = [](char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; };
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2)
    bytes += static_cast<char>(nibble(digits[i]) * 16 + nibble(digits[i + 1]));
  return bytes;
}

// The type table.
std::string expected_cell(const std::string& type, const std::optional<std::string>& text) {
  if (!text) return "null ";
  if (type == "boolean") return cell("integer", *text == "t" ? "1" : "0");
  if (type == "smallint" || type == "integer" || type == "bigint" || type == "oid") return cell("integer", *text);
  if (type == "bytea") return cell("blob", from_hex(std::string_view(*text).substr(2)));
  if ((type == "real" || type == "double precision") && *text != "NaN") {
    return real_cell(std::strtod(text->c_str(), nullptr));
  }
  return cell("text", *text);
}

std::string stored_cell(sqlite3_stmt* row, int column) {
  switch (sqlite3_column_type(row, column)) {
    case SQLITE_NULL:
      return "null ";
    case SQLITE_INTEGER:
      return cell("integer", bytes_of(row, column));
    case SQLITE_FLOAT:
      return real_cell(sqlite3_column_double(row, column));
    case SQLITE_BLOB:
      return cell("blob", bytes_of(row, column));
    default:
      return cell("text", bytes_of(row, column));
  }
}

std::vector<std::string> first_values(const SqliteFile& target, const std::string& query) {
  std::vector<std::string> values;
  target.for_each_row(query, [&](sqlite3_stmt* row) { values.push_back(bytes_of(row, 0)); });
  return values;
}

std::string table_difference(Session& source, const std::string& table, const SqliteFile& target,
                             const std::string& name) {
  const std::vector<Column> columns = columns_of(source, table);
  std::vector<std::string> names;
  std::vector<std::string> source_list = {"1"};
  std::vector<std::string> target_list = {"1"};
  for (const Column& column : columns) {
    names.push_back(stored_name(column, names));
    source_list.push_back(quote_name(column.name));
    target_list.push_back(quote_name(names.back()));
  }
  const std::string stored_names =
      fmt::format("SELECT name FROM pragma_table_info({}) WHERE name NOT GLOB '_fanlog_*'", quote_text(name));
  std::string found = line_difference("columns of " + name, names, first_values(target, stored_names));
  if (!found.empty()) return found;

  std::vector<std::string> expected;
  for (const Session::Record& record :
       source.query(fmt::format("SELECT {} FROM ONLY {}", join(source_list, ","), table))) {
    std::string& line = expected.emplace_back();
    for (size_t i = 0; i < columns.size(); ++i) line += expected_cell(columns[i].type, record[i + 1]);
  }
  std::vector<std::string> stored;
  target.for_each_row(fmt::format("SELECT {} FROM {}", join(target_list, ","), quote_name(name)),
                      [&](sqlite3_stmt* row) {
                        std::string& line = stored.emplace_back();
                        for (int i = 1; i < sqlite3_column_count(row); ++i) line += stored_cell(row, i);
                      });
  return line_difference("rows of " + name, std::move(expected), std::move(stored));
}

}  // namespace

std::string difference(const Database& source, const SqliteFile& target) {
  Session original(source);
  original.query(kSameOutput);
  const std::vector<Session::Record> tables = original.query(kSourceTables);
  if (tables.empty()) throw Error("the source has no table to compare");

  std::vector<std::string> names;
  for (const Session::Record& table : tables) names.push_back(table[1].value());
  std::string found = line_difference("tables", names, first_values(target, kTargetTables));
  if (!found.empty()) return found;
  for (const Session::Record& table : tables) found += table_difference(original, *table[0], target, *table[1]);
  return found;
}

}  // namespace fanlog::test
